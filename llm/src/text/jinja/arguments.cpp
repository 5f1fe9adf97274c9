#include "text/jinja/arguments.h"

#include <algorithm>

#include "support/fail.h"
#include "text/text.h"

namespace calrt::jinja {

void Arguments::bind_into(std::span<Value> values, std::span<const std::string_view> names) const {
  if (positional.size() > names.size()) {
    fail(ErrorCode::BadInput, "expected at most {}, not {}", count_of(names.size(), "argument"),
         positional.size());
  }
  std::copy(positional.begin(), positional.end(), values.begin());
  for (const auto& [name, value] : keywords) {
    spend_bytes(names.size() * name.view().size());
    const auto index = static_cast<std::size_t>(std::find(names.begin(), names.end(), name.view()) -
                                                names.begin());
    if (index == names.size() || index < positional.size()) {
      fail(ErrorCode::BadInput, "unexpected argument {}", quote(name.view()));
    }
    values[index] = value;
  }
}

Arguments Arguments::after(std::size_t count) const {
  if (positional.size() < count) fail(ErrorCode::BadInput, "an argument is missing");
  spend_steps(size());
  return {Values(positional.data() + count, positional.data() + positional.size()), keywords};
}

}  // namespace calrt::jinja
