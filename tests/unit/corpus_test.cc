#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "corpus/neighbours.h"
#include "corpus/reader.h"
#include "tests/unit/support.h"

namespace embank {
namespace {

using ::testing::HasSubstr;
using Inputs = std::vector<Input>;

absl::StatusOr<Inputs> Read(const std::string& name, std::string_view bytes,
                            InputForm form = InputForm::kText) {
  const TemporaryFolder folder;
  Must(ReplaceFile(folder / name, bytes));
  absl::StatusOr<CorpusReader> reader = CorpusReader::Open(folder / name, std::nullopt, form);
  if (!reader.ok()) return reader.status();
  for (Inputs inputs;;) {
    const absl::StatusOr<std::optional<Record>> record = reader->Next();
    if (!record.ok()) return record.status();
    if (!record->has_value()) return inputs;
    inputs.push_back((*record)->input);
  }
}

std::string Line(std::string_view id, std::string_view form, std::string_view misc = "_") {
  return absl::StrCat(id, "\t", form, "\t_\t_\t_\t_\t_\t_\t_\t", misc, "\n");
}

TEST(NeighbourReader, GivesEachSentenceTheNearestWordsOfItsDocument) {
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    const auto context = static_cast<ptrdiff_t>(1 + (random() % 6));
    std::vector<Record> records;
    Inputs expected;
    for (size_t documents = random() % 4; documents > 0; --documents) {
      Words words(random() % 15);
      for (std::string& word : words) word = absl::StrCat(random());
      for (auto begin = words.begin(), end = begin; end != words.end(); begin = end) {
        end = begin + std::min<ptrdiff_t>(1 + (random() % 4), words.end() - begin);
        records.push_back({.input = Words(begin, end), .starts_document = begin == words.begin()});
        expected.emplace_back(
            WordsInContext{{begin - std::min(context, begin - words.begin()), begin},
                           {begin, end},
                           {end, end + std::min(context, words.end() - end)}});
      }
    }
    NeighbourReader reader(
        [&, next = records.begin()]() mutable {
          return next == records.end() ? std::nullopt : std::optional(*next++);
        },
        context);
    Inputs found;
    while (const std::optional<Record> record = Must(reader.Next())) found.push_back(record->input);
    EXPECT_EQ(found, expected);
  }
}

TEST(TextFiles, KeepEveryLineAsItIs) {
  EXPECT_EQ(Must(Read("a.txt", " one \n\nNA\n#two")), (Inputs{" one ", "", "NA", "#two"}));
  EXPECT_EQ(Must(Read("a.txt", " a\tb \n\n", InputForm::kWords)),
            (Inputs{Words{"a", "b"}, Words{}}));
  EXPECT_EQ(Must(Read("a.txt", "")), Inputs{});
}

// Long enough for line ends and surrogate pairs to fall on the edges of the reader's buffer.
TEST(TextFiles, ReadTheSameHoweverTheyWereSaved) {
  const std::vector<std::pair<std::string, std::u16string>> letters = {
      {"a", u"a"}, {"é", u"é"}, {"東", u"東"}, {"😀", u"😀"}};
  std::mt19937 random(3);
  Inputs lines;
  std::string utf8;
  std::u16string utf16 = u"\uFEFF";
  for (int i = 0; i < 200'000; ++i) {
    std::string line;
    for (size_t length = random() % 4; length > 0; --length) {
      const auto& letter = letters[random() % letters.size()];
      line += letter.first;
      utf16 += letter.second;
    }
    utf8 += line + "\n";
    utf16 += u"\r\n";
    lines.emplace_back(line);
  }
  const std::string little(reinterpret_cast<const char*>(utf16.data()), 2 * utf16.size());
  std::string big = little;
  for (size_t i = 0; i < big.size(); i += 2) std::swap(big[i], big[i + 1]);
  for (const std::string& saved :
       {utf8, "\xEF\xBB\xBF" + utf8, absl::StrReplaceAll(utf8, {{"\n", "\r\n"}}),
        absl::StrReplaceAll(utf8, {{"\n", "\r"}}), little, big}) {
    EXPECT_TRUE(Must(Read("a.txt", saved)) == lines);
  }
}

TEST(TextFiles, AreRefusedWithTheLineAndTheCause) {
  EXPECT_THAT(ErrorOf(Read("a.txt", "fine\ncaf\xE9\n")),
              HasSubstr("a.txt:2: not valid UTF-8 (byte 4 is 0xE9)"));
  EXPECT_THAT(ErrorOf(Read("a.txt", std::string("a\0b\0", 4))), HasSubstr("NUL byte"));
  EXPECT_THAT(ErrorOf(Read("a.txt", "\x1F\x8B\x08 data")), HasSubstr("compressed"));
  EXPECT_THAT(ErrorOf(Read("a.txt", std::string(3 << 20, 'x'))),
              HasSubstr("a.txt:1: the line is longer"));
  EXPECT_THAT(ErrorOf(Read("a.csv", "text\n")), HasSubstr("--format"));
  EXPECT_THAT(ErrorOf(Read("a.txt", "# text = Hi\n" + Line("1", "Hi"))),
              HasSubstr("looks like CoNLL-U"));
}

TEST(Conllu, GivesSyntacticWordsAndTheText) {
  std::string file = "# newdoc\n# text = #rain # New York\n# text_en = other\n" +
                     Line("1", "#rain") + Line("2", "#") + Line("3", "New York") + "\t\n\n" +
                     Line("1-2", "can't") + Line("1", "ca") + Line("2", "n't") +
                     Line("2.1", "ghost") + Line("3", "go", "SpaceAfter=No") + Line("4", "!");
  file.pop_back();
  EXPECT_EQ(Must(Read("a.conllu", file, InputForm::kWords)),
            (Inputs{Words{"#rain", "#", "New York"}, Words{"ca", "n't", "go", "!"}}));
  EXPECT_EQ(Must(Read("a.CONLLU", file)), (Inputs{"#rain # New York", "can't go!"}));
}

TEST(Conllu, IsRefusedWithTheLineAndTheCause) {
  EXPECT_THAT(ErrorOf(Read("a.conllu", Line("1", "a") + Line("1", "b"))),
              HasSubstr("a.conllu:2: word 1 stands where word 2 should"));
  EXPECT_THAT(ErrorOf(Read("a.conllu", "1 a _ _\n")), HasSubstr("this one has 1"));
  EXPECT_THAT(ErrorOf(Read("a.conllu", Line("x", "a"))),
              HasSubstr("\"x\" is not a CoNLL-U word id"));
}

}  // namespace
}  // namespace embank
