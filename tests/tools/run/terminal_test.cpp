#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "calrt/device/package_builder.h"
#include "files/descriptor.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "json/json.h"
#include "run/turn_reader.h"

namespace calrt::test {
namespace {

using Questions = std::vector<std::string>;

/// calrt-run --chat at a pseudo-terminal, with a model that answers "Hi".
class TerminalChat {
 public:
  /// `typed_ahead` is in the terminal before the program starts.
  explicit TerminalChat(std::string_view typed_ahead = {}, const std::string& timing = "job_ms=0")
      : process_(start(typed_ahead, timing)) {}

  void type(std::string_view keys) {
    while (!keys.empty()) {
      const ssize_t count = ::write(keyboard_.get(), keys.data(), keys.size());
      if (count > 0) keys.remove_prefix(static_cast<std::size_t>(count));
      read_screen();
    }
  }

  /// Waits until `text` is shown after what was last waited for.
  void see(std::string_view text) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (screen_.find(text) == std::string::npos) {
      if (std::chrono::steady_clock::now() > deadline) {
        throw std::runtime_error("never shown: " + std::string(text) + "; but: " + screen_);
      }
      read_screen();
    }
    screen_.erase(0, screen_.find(text) + text.size());
  }

  void see_prompt() {
    see("\033[?2004h");
    see("> ");
  }

  void at_prompt(std::string_view keys) {
    see_prompt();
    type(keys);
  }

  tcflag_t modes() const {
    termios modes{};
    ::tcgetattr(keyboard_.get(), &modes);
    return modes.c_lflag;
  }

  void check_end_by(int signal) {
    process_.signal(signal);
    see("\033[?2004l");
    CHECK(process_.wait().status == 128 + signal);
    CHECK(modes() == modes_before_);
  }

  /// Waits for the program's end, and returns the last user message of each turn's prompt.
  Questions questions() {
    while (process_.out().empty() && read_screen()) {
    }
    const Outcome outcome = process_.wait();
    CHECK(outcome.status == 0);
    CHECK(modes() == modes_before_);
    const auto document = JsonDocument::parse(outcome.out, "stdout");
    Questions questions;
    for (const JsonField& turn : document.root().at("turns").elements()) {
      std::string question;
      std::string message;
      for (const JsonField& id : turn.at("prompt_tokens").elements()) {
        if (id.as_uint32() == kImEnd && message.starts_with("user\n")) question = message.substr(5);
        message += static_cast<char>(id.as_uint32());
        if (id.as_uint32() == kImStart) message.clear();
      }
      questions.push_back(question);
    }
    return questions;
  }

 private:
  Process start(std::string_view typed_ahead, const std::string& timing) {
    build_language_package(scratch_.path(),
                           {.vocabulary = 300, .context_length = 65'536, .prefill_chunk = 1024});
    write_byte_tokenizer(scratch_.path(), 300);
    REQUIRE(::unlockpt(keyboard_.get()) == 0);
    modes_before_ = modes();
    type(typed_ahead);
    // The C locale, since UTF-8 must work in any.
    return Process::at_terminal(
        "/usr/bin/env",
        {"TERM=xterm", "LC_ALL=C", build_path("bin/calrt-run"), scratch_.path(), "--chat", "--json",
         "--device", "fake:follow=10/72/105/258," + timing},
        ::ptsname(keyboard_.get()));
  }

  /// Returns whether the terminal is still open.
  bool read_screen() {
    pollfd screen{.fd = keyboard_.get(), .events = POLLIN};
    if (::poll(&screen, 1, 2) <= 0) return true;
    std::array<char, 4096> part{};
    const ssize_t count = ::read(keyboard_.get(), part.data(), part.size());
    if (count > 0) screen_.append(part.data(), static_cast<std::size_t>(count));
    return count > 0;
  }

  Scratch scratch_;
  Descriptor keyboard_{::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
  std::string screen_;
  tcflag_t modes_before_ = 0;
  Process process_;
};

std::string marked_paste(const std::string& text) { return "\033[200~" + text + "\033[201~"; }

TEST_CASE("a thought is dimmed at a terminal, and only there") {
  const Scratch scratch;
  build_language_package(scratch.path(), {.vocabulary = 300});
  write_byte_tokenizer(scratch.path(), 300, {"<think>", "</think>"});
  const std::vector<std::string> arguments{scratch.path(), "--prompt", "Hi", "--device",
                                           "fake:follow=10/259/104/260/89/258"};
  CHECK(run("calrt-run", arguments).out == "<think>h</think>Y\n");

  const Descriptor screen(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  REQUIRE(::unlockpt(screen.get()) == 0);
  std::vector<std::string> shell{"-c", R"(unset NO_COLOR; TERM=xterm "$@" >"$0")",
                                 ::ptsname(screen.get()), build_path("bin/calrt-run")};
  shell.insert(shell.end(), arguments.begin(), arguments.end());
  REQUIRE(run("/bin/sh", shell).status == 0);
  std::string shown;
  for (char byte = 0; ::read(screen.get(), &byte, 1) == 1;) shown += byte;
  CHECK(shown == "\033[2m<think>\033[22m\033[2mh\033[22m\033[2m</think>\033[22mY\r\n");
}

TEST_CASE("a long line, or two lines, pasted at a terminal is one whole turn") {
  std::string line;
  while (line.size() < 5000) line += "é" + std::to_string(line.size());
  TerminalChat chat;
  chat.at_prompt(line + "\r");
  chat.at_prompt(marked_paste(line) + "\r");
  for (const std::string end : {"\r", "\n", "\r\n"}) {
    chat.at_prompt("one" + end + "\ttwo" + end);
    chat.at_prompt(marked_paste("one" + end + end + "two" + end));
    chat.see("two");
    chat.type("typed\r");
  }
  chat.at_prompt("\x04");
  const std::string unmarked = "one\n\ttwo";
  const std::string marked = "one\n\ntwo\ntyped";
  CHECK(chat.questions() ==
        Questions{line, line, unmarked, marked, unmarked, marked, unmarked, marked});
}

TEST_CASE("what is typed before the prompt shows is kept whole") {
  TerminalChat early("first\n\x04");
  CHECK(early.questions() == Questions{"first"});

  TerminalChat chat({}, "job_ms=100");
  chat.at_prompt("first\r");
  chat.see("\033[?2004l");
  chat.type(std::string(5000, 'x') + "\r\x04");
  CHECK(chat.questions() == Questions{"first", std::string(5000, 'x')});
}

TEST_CASE("a line is edited by characters, and earlier lines come back") {
  TerminalChat chat;
  chat.at_prompt("你好😀吗\x7F\033[D\033[Dé\x01>\r");
  chat.see("你");
  chat.at_prompt("bad \xFF byte\r");
  chat.at_prompt("\033[A\033[A!\r");
  chat.at_prompt("ab\033[D\x04\r");
  chat.at_prompt("\x04");
  CHECK(chat.questions() == Questions{">你é好😀", "bad \uFFFD byte", ">你é好😀!", "a"});
}

TEST_CASE("Ctrl-C at the prompt drops the line, and a second one ends the chat") {
  TerminalChat chat;
  chat.at_prompt("dropped");
  chat.see("dropped");
  chat.type("\x03");
  chat.see("Ctrl-C again");
  chat.at_prompt("kept\r");
  chat.at_prompt("\x03");
  chat.see("Ctrl-C again");
  chat.at_prompt("\x03");
  CHECK(chat.questions() == Questions{"kept"});
}

TEST_CASE("a signal that ends a chat leaves the terminal as it was") {
  for (const int signal : {SIGTERM, SIGHUP}) {
    TerminalChat chat;
    chat.see_prompt();
    chat.check_end_by(signal);
  }
}

TEST_CASE("idle work runs until a line comes, and its failure costs no line") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const Descriptor from(ends[0]);
  const Descriptor to(ends[1]);
  const Descriptor own_stdin(::dup(STDIN_FILENO));
  ::dup2(from.get(), STDIN_FILENO);

  tools::TurnReader reader;
  bool was_stopped = false;
  CHECK(reader.next([&](const auto& is_cancelled) {
    const bool was_running = !is_cancelled() && ::write(to.get(), "one\ntwo\n", 8) == 8;
    while (!is_cancelled()) std::this_thread::yield();
    was_stopped = was_running;
  }) == "one");
  CHECK(was_stopped);
  CHECK(reader.next([](const auto&) { throw Error(ErrorCode::DeviceFailed, "no"); }) == "two");
  ::dup2(own_stdin.get(), STDIN_FILENO);
}

}  // namespace
}  // namespace calrt::test
