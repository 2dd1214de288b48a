#include "server/http/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace embank {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

MetricFamily Counter(const std::string& name, double value, const std::string& help) {
  return {"embank_" + name + "_total", help, MetricType::Counter, {{.counter = {value}}}};
}

MetricFamily Gauge(const std::string& name, double value, const std::string& help) {
  return {"embank_" + name, help, MetricType::Gauge, {{.gauge = {value}}}};
}

MetricFamily Latencies(const Bank::Counters& counters) {
  MetricFamily family{"embank_get_seconds",
                      "How long a request for entries took, with its reply.",
                      MetricType::Histogram,
                      {counters.seconds_of_hits.Collect(), counters.seconds_with_misses.Collect()}};
  family.metric[0].label = {{"kind", "hits"}};
  family.metric[1].label = {{"kind", "misses"}};
  return family;
}

}  // namespace

std::string DescribeMetrics(Bank& bank) {
  const v1::GetStatusResponse status = bank.GetStatus();
  return prometheus::TextSerializer().Serialize({
      Counter("hits", status.hits(), "Entries that were in the store."),
      Counter("misses", status.misses(), "Entries that were not."),
      Counter("computed", status.computed(), "Entries that were computed and stored."),
      Counter("damaged", status.damaged(), "Records that failed their checksum."),
      Counter("tokens", status.tokens(), "Tokens that workers have encoded."),
      Counter("worker_starts", status.worker_starts(), "Workers started on this host."),
      Counter("model_loads", status.model_loads(), "Times that a worker has loaded a model."),
      Latencies(bank.counters()),
      Gauge("queued_inputs", status.queued(), "Inputs that wait for a worker, or are with one."),
      Gauge("workers", status.workers(), "Workers running on this host."),
      Gauge("worker_error", status.worker_error().empty() ? 0 : 1,
            "1 while a worker or a device keeps failing."),
      Gauge("store_bytes", status.store_bytes(), "The size of the entries' files."),
      Gauge("store_full", status.store_full() ? 1 : 0,
            "1 while its disk is full, or --max-store-size is reached."),
      Gauge("store_error", status.store_error().empty() ? 0 : 1,
            "1 while its disk takes no writes, or a table is damaged."),
      Gauge("uptime_seconds", status.uptime_seconds(), "Since the daemon started."),
  });
}

}  // namespace embank
