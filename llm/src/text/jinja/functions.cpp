#include <ctime>
#include <string>

#include "support/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

constexpr std::size_t kMaxRefusalBytes = 1000;
constexpr std::size_t kMaxDateBytes = 1024;

Value function_range(const Value& /*input*/, const Arguments& arguments) {
  const auto [first, second, third] = arguments.bind("start", "stop", "step");
  const std::int64_t start = arguments.size() > 1 ? first.whole() : 0;
  const std::int64_t stop = arguments.size() > 1 ? second.whole() : first.whole();
  const std::int64_t step = arguments.size() > 2 ? third.whole() : 1;
  if (step == 0) fail(ErrorCode::BadInput, "a range's step cannot be zero");
  Values numbers;
  for (std::int64_t number = start; step > 0 ? number < stop : number > stop;) {
    if (numbers.size() == kMaxRangeLength) {
      fail(ErrorCode::LimitExceeded, "a range has more than {} numbers", kMaxRangeLength);
    }
    numbers.push_back(Value::integer(number));
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return Value::sequence(Kind::View, std::move(numbers));
}

Value function_dict(const Value& /*input*/, const Arguments& arguments) {
  if (arguments.positional.size() > 1) fail(ErrorCode::BadInput, "expected at most 1 argument");
  Dict dict;
  for (const Value& source : arguments.positional) {
    const Value pairs =
        source.is(Kind::Dict) ? Value::list(pairs_of(source.entries())) : iterate(source);
    for (const Value& pair : pairs.items()) {
      if (!pair.has_items() || pair.items().size() != 2) pair.fail_expecting("a key and a value");
      dict.set(pair.items()[0], pair.items()[1]);
    }
  }
  for (const auto& [name, value] : arguments.keywords) dict.set(name, value);
  return Value::dict(std::move(dict));
}

Value function_raise_exception(const Value& /*input*/, const Arguments& arguments) {
  const Value message = stringify(arguments.bind("message")[0]);
  fail(ErrorCode::BadInput, "the template rejects this conversation: {}",
       printable(message.view().substr(0, kMaxRefusalBytes)));
}

Value function_strftime_now(const Value& /*input*/, const Arguments& arguments) {
  const auto [format] = arguments.bind("format");
  // Python's month names are English whatever locale the host program has set.
  static const locale_t kPlainLocale = ::newlocale(LC_ALL_MASK, "C", nullptr);
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  spend_bytes(kMaxDateBytes + format.view().size());
  if (format.view().find('\0') != std::string_view::npos) {
    fail(ErrorCode::BadInput, "a date's format cannot have a NUL character");
  }
  // The space tells an empty date from one that does not fit.
  const std::string pattern = std::string(format.view()) + " ";
  std::string date(kMaxDateBytes, '\0');
  date.resize(::strftime_l(date.data(), date.size(), pattern.c_str(), &local, kPlainLocale));
  if (date.empty()) fail(ErrorCode::LimitExceeded, "a date is longer than {} bytes", kMaxDateBytes);
  date.pop_back();
  return Value::string(Text(date, format.is_marked()));
}

constexpr Builtin kFunctions[] = {
    {"range", function_range},
    {"dict", function_dict},
    {"namespace", function_dict},
    {"raise_exception", function_raise_exception},
    {"strftime_now", function_strftime_now},
};

}  // namespace

bool has_function(std::string_view name) { return find_builtin(kFunctions, name) != nullptr; }

Value call_function(std::string_view name, const Arguments& arguments) {
  return find_builtin(kFunctions, name)->call({}, arguments);
}

}  // namespace calrt::jinja
