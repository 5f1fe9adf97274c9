#include "common/command_line.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <sstream>

#include <CLI/CLI.hpp>

#include "calrt/version.h"
#include "common/console.h"
#include "common/options_file.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

void read_option(const std::string& name, const Options::Reader& read, const std::string& given) {
  try {
    read(given);
  } catch (const Error& error) {
    fail(ErrorCode::Usage, "{}: {}", name, error.what());
  }
}

/// The option that a file calls `name`, in a program or the subcommand `app`.
CLI::Option* option_named(CLI::App* app, const std::string& name) {
  if (name == "config" || name == "help") return nullptr;
  for (; app != nullptr; app = app->get_parent()) {
    CLI::Option* option = app->get_option_no_throw(name == "package" ? "DIR" : "--" + name);
    if (option != nullptr) return option;
  }
  return nullptr;
}

void take_options_from(const std::filesystem::path& path, CLI::App* app,
                       const std::map<std::string, Options::Reader>& secrets) {
  std::set<std::string> names;
  std::set<const CLI::Option*> of_file;
  read_options_file(path, [&](const std::string& name, const std::string& value) {
    const bool is_again = !names.insert(name).second;
    if (name == "version") return require_options_version(value);
    const auto secret = secrets.find(name);
    CLI::Option* option = option_named(app, name);
    if (option == nullptr && secret == secrets.end()) {
      fail(ErrorCode::Usage,
           "there is no option {}; the names are those in --help, less the two dashes",
           quote(name));
    }
    if (is_again && (option == nullptr ||
                     option->get_multi_option_policy() != CLI::MultiOptionPolicy::TakeAll)) {
      fail(ErrorCode::Usage, "{} is given twice; keep one", name);
    }
    if (option == nullptr) return read_option(name, secret->second, value);
    if (option->get_expected_min() == 0 && value != "true" && value != "false") {
      fail(ErrorCode::Usage, "{}: expected true or false, not {}", name, quote(value));
    }
    if (option->count() > 0 && !of_file.contains(option)) return;
    of_file.insert(option);
    option->clear();
    option->add_result(value)->run_callback();
  });
}

/// A file opened later would take a closed stream's number, and get what is meant for the stream.
void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // It is opened the wrong way round, so that using it still fails.
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

Options::Options(std::shared_ptr<CLI::App> app)
    : app_(std::move(app)), section_(app_->option_defaults()->get_group()) {}

void Options::flag(const std::string& name, bool& target, const std::string& help) {
  app_->add_flag_callback(
          name, [&target] { target = true; }, help)
      ->group(section_);
}

void Options::value(const std::string& name, const std::string& placeholder,
                    const std::string& help, Reader read) {
  const auto take = [name, read = std::move(read)](const CLI::results_t& values) {
    for (const std::string& given : values) read_option(name, read, given);
    return true;
  };
  app_->add_option(name, CLI::callback_t(take), help)->type_name(placeholder)->group(section_);
}

void Options::repeated(const std::string& name, const std::string& placeholder,
                       const std::string& help, Reader read) {
  value(name, placeholder, help + " (may be repeated)", std::move(read));
  app_->get_option(name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->allow_extra_args(!name.starts_with('-'));
}

void Options::from_file(std::filesystem::path& path, std::map<std::string, Reader> secrets) {
  // CLI11's own set_config() reads no byte-order mark, and its errors name neither file nor line.
  const auto take = [&path, app = app_.get(),
                     secrets = std::move(secrets)](const CLI::results_t& values) {
    path = values.front();
    take_options_from(path, app, secrets);
    return true;
  };
  app_->add_option("--config", CLI::callback_t(take),
                   "Take the options that are not given here from lines of NAME = VALUE")
      ->type_name("FILE")
      ->group(section_);
}

void Options::require(const std::string& name) { app_->get_option(name)->required(); }

Options Options::subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(1);
  CLI::App* command = app_->add_subcommand(name, summary)->fallthrough();
  // Before CLI11 2.7, its help lists only its own options.
  command->footer("It takes --json and --verbose too.\n\n" + app_->get_footer());
  return Options({app_, command});
}

bool Options::chosen() const { return app_->parsed(); }

bool Options::given(const std::string& name) const { return app_->count(name) > 0; }

std::uint64_t Options::read_integer(const std::string& given, std::uint64_t min,
                                    std::uint64_t max) {
  const auto value = parse_unsigned(trim(given));
  if (!value || *value < min || *value > max) {
    fail(ErrorCode::Usage, "expected a whole number from {} to {}, not {}", min, max, quote(given));
  }
  return *value;
}

double Options::read_real(const std::string& given, double min, double max) {
  const auto value = parse_real(trim(given));
  if (!value || *value < min || *value > max) {
    fail(ErrorCode::Usage, "expected a number from {} to {}, not {}", min, max, quote(given));
  }
  return *value;
}

std::size_t Options::read_choice(const std::string& given, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, to_lower(trim(given)));
  if (found == names.end())
    fail(ErrorCode::Usage, "expected one of {}, not {}", join(names), quote(given));
  return static_cast<std::size_t>(found - names.begin());
}

CommandLine::CommandLine(const std::string& name, const std::string& summary,
                         const std::string& examples)
    : Options(std::make_shared<CLI::App>(summary, name)) {
#if CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 206
  // A file may give what is required, so options are read first, as in the versions before.
  app_->option_defaults()->callback_priority(CLI::CallbackPriority::PreRequirementsCheck);
  app_->get_formatter()->enable_footer_formatting(false);
#endif
  app_->footer("Examples:\n" + examples);
  app_->set_version_flag("--version", name + " " + version());
  flag("--json", json_, "Print one JSON document on stdout");
  flag("-v,--verbose", verbose_, "Log each step on stderr");
}

bool CommandLine::parse(int argc, const char* const* argv) try {
  app_->parse(argc, argv);
  return true;
} catch (const CLI::Success& request) {
  std::ostringstream help_or_version;
  app_->exit(request, help_or_version);
  // Versions of CLI11 differ in the empty lines around it.
  print(fmt::format("{}\n", trim(help_or_version.view())));
  return false;
} catch (const CLI::ParseError& error) {
  std::string_view problem = error.what();
  // CLI11 2.7 starts some with the program's name, as the report does.
  const std::string name = app_->get_name() + ": ";
  if (problem.starts_with(name)) problem.remove_prefix(name.size());
  const CLI::Option* file = app_->get_option_no_throw("--config");
  const bool lacks_package = file != nullptr && file->count() > 0 && problem.starts_with("DIR ");
  fail(ErrorCode::Usage, "{}{}; see {} --help", problem,
       lacks_package ? ", which a file gives as package = DIR" : "", app_->get_name());
}

int CommandLine::run(int argc, char** argv, const std::function<int()>& body) {
  reserve_standard_streams();
  // A closed stdout or socket must come back as an error, not end the program.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string& name = app_->get_name();
  bool parsed = false;
  const auto report = [&](const Error& error) {
    // Parsing may have stopped before it came to --json.
    const bool as_json = json_ || (!parsed && std::find(argv, argv + argc,
                                                        std::string_view("--json")) != argv + argc);
    return report_failure(name, error, as_json);
  };
  try {
    if (!parse(argc, argv)) return 0;
    parsed = true;
    log_to_stderr(name, verbose_);
    return body();
  } catch (const Error& error) {
    return report(error);
  } catch (const std::filesystem::filesystem_error& error) {
    return report(Error(ErrorCode::Io, error.what()));
  } catch (const std::bad_alloc&) {
    return report(Error(ErrorCode::Internal, "out of memory"));
  } catch (const std::exception& error) {
    return report(Error(ErrorCode::Internal, error.what()));
  }
}

}  // namespace calrt::tools
