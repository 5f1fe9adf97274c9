#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "text/text.h"

namespace CLI {
class App;
}

namespace calrt::tools {

/// A program's options, or a subcommand's. It keeps CLI11, which is slow to compile, in one file.
/// A name without dashes, such as "DIR", is a positional argument. Targets must outlive parsing.
class Options {
 public:
  using Reader = std::function<void(const std::string&)>;

  /// Starts a section of --help.
  void section(std::string title) { section_ = std::move(title); }

  void flag(const std::string& name, bool& target, const std::string& help);

  /// An option whose value `read` takes. It throws an Error for a bad one, which becomes a usage
  /// error that names the option.
  void value(const std::string& name, const std::string& placeholder, const std::string& help,
             Reader read);
  /// The same, for an option that may be given many times.
  void repeated(const std::string& name, const std::string& placeholder, const std::string& help,
                Reader read);

  /// In each of these, `target` may be a std::optional.
  template <typename Target>
  void text(const std::string& name, const std::string& placeholder, Target& target,
            const std::string& help) {
    value(name, placeholder, help, [&target](const std::string& given) { target = given; });
  }

  template <typename Integer, typename Target>
  void integer(const std::string& name, Target& target, const std::string& help, Integer min = 0,
               Integer max = std::numeric_limits<Integer>::max()) {
    value(name, "N", help, [&target, min, max](const std::string& given) {
      target = static_cast<Integer>(read_integer(given, min, max));
    });
  }

  template <typename Real, typename Target>
  void real(const std::string& name, Target& target, const std::string& help, double min,
            double max) {
    value(name, "X", help, [&target, min, max](const std::string& given) {
      target = static_cast<Real>(read_real(given, min, max));
    });
  }

  template <typename Value, typename Target>
  void choice(const std::string& name, Target& target, const std::string& help,
              std::vector<std::pair<std::string, Value>> choices) {
    std::vector<std::string> names;
    for (const auto& entry : choices) names.push_back(entry.first);
    value(name, join(names, "|"), help, [&target, names, choices](const std::string& given) {
      target = choices[read_choice(given, names)].second;
    });
  }

  /// Adds --config FILE, which sets `path` and each option that the command line leaves out.
  /// `secrets` are further names, which only the file may give, as anyone can read a command line.
  void from_file(std::filesystem::path& path, std::map<std::string, Reader> secrets = {});

  /// Makes an option that was added before mandatory.
  void require(const std::string& name);

  /// Adds a subcommand. A program that has any needs exactly one.
  Options subcommand(const std::string& name, const std::string& summary);

  /// After parsing: whether this subcommand was chosen, or whether an option was given.
  bool chosen() const;
  bool given(const std::string& name) const;

  static std::uint64_t read_integer(const std::string& given, std::uint64_t min, std::uint64_t max);
  static double read_real(const std::string& given, double min, double max);

 protected:
  explicit Options(std::shared_ptr<CLI::App> app);

  std::shared_ptr<CLI::App> app_;

 private:
  static std::size_t read_choice(const std::string& given, const std::vector<std::string>& names);

  std::string section_;
};

/// A program: its options, with --help, --version, --json and --verbose, and how it ends.
class CommandLine : public Options {
 public:
  CommandLine(const std::string& name, const std::string& summary, const std::string& examples);

  /// Whether stdout must be exactly one JSON document.
  bool json() const { return json_; }
  bool verbose() const { return verbose_; }

  /// Usage for a wrong command line. False if it has answered --help or --version.
  bool parse(int argc, const char* const* argv);

  /// Parses, sends the log to stderr, calls `body` and returns the exit status. That is what `body`
  /// returns, or after a failure, which this reports: 1 bad input, 2 usage, 3 device.
  int run(int argc, char** argv, const std::function<int()>& body);

 private:
  bool json_ = false;
  bool verbose_ = false;
};

}  // namespace calrt::tools
