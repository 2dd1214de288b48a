#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/command.h"

namespace embank {
namespace {

// The cases of a command: the choices of each flag that has them, and then its flags.
std::string Cases(const Subcommand& command) {
  CLI::App app;
  const Command unused = command.define(app);
  std::string cases;
  std::string flags = "--config";
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      absl::StrAppend(&flags, " --", name);
      const std::string type = option->get_type_name();
      if (type.find('|') == std::string::npos) continue;
      absl::StrAppend(&cases, "    '", command.name, " --", name, " '*) words='",
                      absl::StrReplaceAll(type, {{"N|", ""}, {"|", " "}}), "' ;;\n");
    }
  }
  return absl::StrCat(cases, "    '", command.name, " '*' -'*) words='", flags, "' ;;\n");
}

std::string CompletionScript() {
  std::string script = R"sh(_embank() {
  local words='' word=${COMP_WORDS[COMP_CWORD]}
  case "${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD - 1]} $word" in
)sh";
  std::vector<std::string_view> names;
  names.reserve(kSubcommands.size());
  for (const Subcommand& command : kSubcommands) {
    script += Cases(command);
    names.push_back(command.name);
  }
  return absl::StrCat(script, "  esac\n  if ((COMP_CWORD == 1)); then words='",
                      absl::StrJoin(names, " "), R"sh('; fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _embank embank
)sh");
}

}  // namespace

Command DefineCompletion(CLI::App& app) {
  app.description("Print a script that completes commands and flags in bash");
  app.footer("Example: eval \"$(embank completion)\"");
  return [](const ConfigFile& /*config*/) {
    std::cout << CompletionScript() << std::flush;
    return absl::OkStatus();
  };
}

}  // namespace embank
