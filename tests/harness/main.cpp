// Every suite's main(). doctest cannot skip a case that has begun, and counts it as passed, so the
// outcomes are counted here. --results=FILE writes them as JUnit XML.
#define DOCTEST_CONFIG_IMPLEMENT
#include <fstream>
#include <string>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "harness/paths.h"
#include "text/html.h"

namespace calrt::test {
namespace {

constexpr std::string_view kSkipped = "SKIPPED: ";
constexpr std::string_view kResultsOption = "--results=";
/// The exit status that CTest shows as a skipped suite.
constexpr int kAllSkipped = 77;

std::string results_file;
bool all_were_skipped = false;

class CaseCounter final : public doctest::IReporter {
 public:
  explicit CaseCounter(const doctest::ContextOptions& options) : out_(*options.cout) {}

  void test_case_start(const doctest::TestCaseData& test) override {
    name_ = test.m_name;
    reason_.clear();
  }

  void log_message(const doctest::MessageData& message) override {
    const std::string_view text = message.m_string.c_str();
    if (text.starts_with(kSkipped)) reason_ = text.substr(kSkipped.size());
  }

  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    if (!stats.testCaseSuccess) {
      add(failed_, name_, "<failure/>");
    } else if (!reason_.empty()) {
      add_skipped(name_, reason_);
    } else {
      add(passed_, name_, "");
    }
  }

  // This is also called for a case that a filter leaves out.
  void test_case_skipped(const doctest::TestCaseData& test) override {
    if (!test.m_skip) return;
    add_skipped(test.m_name, test.m_description != nullptr ? test.m_description : "");
  }

  void test_run_end(const doctest::TestRunStats&) override {
    all_were_skipped = skipped_ > 0 && passed_ + failed_ == 0;
    if (skipped_ > 0) {
      out_ << fmt::format("cases: {} passed, {} failed, {} skipped\n", passed_, failed_, skipped_);
    }
    if (!results_file.empty()) {
      std::ofstream(results_file) << "<testsuite>\n" << cases_ << "</testsuite>\n";
    }
  }

  void report_query(const doctest::QueryData&) override {}
  void test_run_start() override {}
  void test_case_reenter(const doctest::TestCaseData&) override {}
  void test_case_exception(const doctest::TestCaseException&) override {}
  void subcase_start(const doctest::SubcaseSignature&) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData&) override {}

 private:
  void add(int& count, std::string_view name, std::string_view outcome) {
    ++count;
    cases_ += fmt::format("<testcase name=\"{}\">{}</testcase>\n", escape_html(name), outcome);
  }

  void add_skipped(std::string_view name, std::string_view reason) {
    add(skipped_, name, fmt::format("<skipped message=\"{}\"/>", escape_html(reason)));
  }

  std::ostream& out_;
  std::string name_;
  std::string reason_;
  std::string cases_;
  int passed_ = 0;
  int failed_ = 0;
  int skipped_ = 0;
};

}  // namespace

void report_skip(std::string_view reason) { MESSAGE(fmt::format("{}{}", kSkipped, reason)); }

}  // namespace calrt::test

int main(int argc, char** argv) {
  using namespace calrt::test;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if (argument.starts_with(kResultsOption)) results_file = argument.substr(kResultsOption.size());
  }
  doctest::registerReporter<CaseCounter>("cases", 0, /*isReporter=*/false);
  const int status = doctest::Context(argc, argv).run();
  return all_were_skipped ? kAllSkipped : status;
}
