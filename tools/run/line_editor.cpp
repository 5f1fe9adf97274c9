#include "run/line_editor.h"

#include <histedit.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cwctype>

#include "common/console.h"
#include "run/interrupt.h"
#include "run/prompt_source.h"
#include "run/terminal_input.h"
#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::tools {
namespace {

constexpr int kRememberedLines = 1000;
/// No hand types a key this soon after Enter, so what does come is the rest of a paste.
constexpr std::chrono::milliseconds kPasteGap{15};
/// A signal that another thread takes does not end a wait, so waits are short.
constexpr std::chrono::milliseconds kKeyWait{100};

// A terminal that is asked to puts a paste between "ESC [200~" and this.
constexpr std::wstring_view kPasteEnd = L"\033[201~";
constexpr const char* kMarkPastes = "\033[?2004h";
constexpr const char* kDoNotMarkPastes = "\033[?2004l";

termios modes_at_start;
int screen_descriptor = STDERR_FILENO;

/// For the ways out that run no destructor. It is safe in a signal handler.
void restore_terminal() {
  ::tcsetattr(STDIN_FILENO, TCSANOW, &modes_at_start);
  const std::string_view code = kDoNotMarkPastes;
  [[maybe_unused]] const auto ignored = ::write(screen_descriptor, code.data(), code.size());
}

constexpr int kEndingSignals[] = {SIGINT, SIGTERM, SIGHUP};

void restore_terminal_and_end(int number) {
  restore_terminal();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

/// Leaves alone a signal that has another handler, or is ignored.
void replace_handlers(void (*old_handler)(int), void (*new_handler)(int)) {
  for (const int number : kEndingSignals) {
    struct sigaction now {};
    ::sigaction(number, nullptr, &now);
    if (now.sa_handler == old_handler) std::signal(number, new_handler);
  }
}

/// libedit takes its encoding from the locale. This sets one for the calling thread alone.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { ::uselocale(previous_); }

 private:
  static locale_t utf8() {
    static auto* const locale = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t previous_ = ::uselocale(utf8());
};

using Screen = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Typing must show on the terminal, also where stderr goes to a file.
Screen open_screen() {
  const char* name = is_terminal(STDERR_FILENO) ? nullptr : ::ttyname(STDIN_FILENO);
  std::FILE* terminal = name == nullptr ? nullptr : std::fopen(name, "we");
  return terminal == nullptr ? Screen(stderr, std::fflush) : Screen(terminal, std::fclose);
}

bool is_text_key(char32_t key) { return key == '\r' || key == '\t' || (key >= ' ' && key != 0x7F); }

}  // namespace

class LineEditor::State {
 public:
  State() {
    if (!editor_ || !history_) fail(ErrorCode::Io, "cannot set up line editing; pipe the input in");
    screen_descriptor = ::fileno(screen_.get());
    EditLine* editor = editor_.get();
    HistEventW event{};
    history_w(history_.get(), &event, H_SETSIZE, kRememberedLines);
    history_w(history_.get(), &event, H_SETUNIQUE, 1);
    el_wset(editor, EL_HIST, history_w, history_.get());
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(
        editor, EL_PROMPT, +[](EditLine*) { return "> "; });
    el_wset(
        editor, EL_GETCFN, +[](EditLine* from, wchar_t* key) { return of(from).read_key(*key); });
    el_wset(
        editor, EL_ADDFN, L"enter", L"",
        +[](EditLine* from, wint_t) { return of(from).on_enter(); });
    el_wset(
        editor, EL_ADDFN, L"paste", L"",
        +[](EditLine* from, wint_t) { return of(from).on_paste(); });
    for (const auto& [key, action] : {std::pair{"^M", "enter"},
                                      {"\\e[200~", "paste"},
                                      {"^I", "ed-insert"},
                                      {"^R", "em-inc-search-prev"},
                                      {"^W", "ed-delete-prev-word"},
                                      {"\\e[3~", "ed-delete-next-char"}}) {
      el_set(editor, EL_BIND, key, action, nullptr);
    }
    // Line ends come as they were sent. Between reads too, the terminal's own editing stays off,
    // since that drops all past 4,095 bytes.
    el_set(editor, EL_SETTY, "-d", "-icrnl", "-inlcr", nullptr);
    el_set(editor, EL_SETTY, "-x", "-icrnl", "-icanon", nullptr);
  }

  std::optional<std::string> read() {
    editing_modes_.reset();
    el_set(editor_.get(), EL_PREP_TERM, 1);  // Or a key right after the prompt is echoed twice.
    send(kMarkPastes);
    int count = 0;
    const wchar_t* typed = el_wgets(editor_.get(), &count);
    send(kDoNotMarkPastes);
    if (typed == nullptr || count <= 0 || InterruptGuard::was_interrupted()) return std::nullopt;

    std::wstring line(typed, static_cast<std::size_t>(count));
    line.erase(line.find_last_not_of(L'\n') + 1);
    HistEventW event{};
    if (!line.empty()) history_w(history_.get(), &event, H_ENTER, line.c_str());
    std::string text;
    for (const wchar_t character : line) append_utf8(text, static_cast<char32_t>(character));
    return text;
  }

 private:
  static State& of(EditLine* editor) {
    void* state = nullptr;
    el_get(editor, EL_CLIENTDATA, &state);
    return *static_cast<State*>(state);
  }

  void send(const char* sequence) const {
    const char* type = std::getenv("TERM");
    if (type == nullptr || std::string_view(type) == "dumb") return;
    std::fputs(sequence, screen_.get());
    std::fflush(screen_.get());
  }

  /// Catches up with a window that was resized, and with a shell that had the terminal for a while.
  void follow_terminal() {
    if (winsize size{}; ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != columns_) {
      columns_ = size.ws_col;
      el_resize(editor_.get());
    }
    termios modes{};
    if (::tcgetattr(STDIN_FILENO, &modes) != 0) return;
    if (!editing_modes_) editing_modes_ = modes;
    if (modes.c_lflag == editing_modes_->c_lflag) return;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &*editing_modes_);
    send(kMarkPastes);
    el_set(editor_.get(), EL_REFRESH);
  }

  /// Returns 1 with a key, and 0 where none will come.
  int read_key(wchar_t& key) {
    for (std::chrono::milliseconds wait{}; !input_.has_more(wait); wait = kKeyWait) {
      if (input_.is_closed() || InterruptGuard::was_interrupted()) return 0;
      follow_terminal();
    }
    key = static_cast<wchar_t>(input_.take());
    return 1;
  }

  /// Where a terminal does not mark pastes, text that comes right behind a line end is one.
  unsigned char on_enter() {
    std::wstring rest = L"\r";
    while (input_.has_more(kPasteGap) && is_text_key(input_.peek())) {
      const auto key = static_cast<wchar_t>(input_.take());
      if (rest.size() <= kMaxPromptBytes) rest += key;
    }
    const bool ends_line = rest.back() == '\r';
    if (ends_line) rest.pop_back();
    if (!insert(std::move(rest))) return CC_REDISPLAY;
    if (ends_line) el_wpush(editor_.get(), L"\n");
    return CC_REFRESH;
  }

  unsigned char on_paste() {
    std::wstring text;
    for (wchar_t key = 0; !text.ends_with(kPasteEnd); text += key) {
      if (read_key(key) == 0) return CC_EOF;
      // Past the limit, only the search for the end goes on.
      if (text.size() > kMaxPromptBytes + 2 * kPasteEnd.size()) text.erase(kMaxPromptBytes, 1);
    }
    text.resize(text.size() - kPasteEnd.size());
    return insert(std::move(text)) ? CC_REFRESH : CC_REDISPLAY;
  }

  bool insert(std::wstring text) {
    const LineInfoW* line = el_wline(editor_.get());
    if (text.size() + static_cast<std::size_t>(line->lastchar - line->buffer) >= kMaxPromptBytes) {
      print_aside(fmt::format("\nThe paste is left out: a turn has at most {}.\n",
                              count_of(kMaxPromptBytes, "character")));
      return false;
    }
    std::erase(text, L'\0');
    std::ranges::replace(text, L'\r', L'\n');
    el_winsertstr(editor_.get(), text.c_str());
    return true;
  }

  TerminalInput input_;
  Screen screen_ = open_screen();
  std::unique_ptr<HistoryW, decltype(&history_wend)> history_{history_winit(), history_wend};
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{
      el_init("calrt-run", stdin, screen_.get(), stderr), el_end};
  std::optional<termios> editing_modes_;
  unsigned short columns_ = 0;
};

LineEditor::LineEditor() {
  if (::tcgetattr(STDIN_FILENO, &modes_at_start) == 0) {
    std::at_quick_exit(restore_terminal);
    replace_handlers(SIG_DFL, restore_terminal_and_end);
  }
  const Utf8Locale locale;
  state_ = std::make_unique<State>();
}

LineEditor::~LineEditor() { replace_handlers(restore_terminal_and_end, SIG_DFL); }

std::optional<std::string> LineEditor::read() {
  const Utf8Locale locale;
  return state_->read();
}

}  // namespace calrt::tools
