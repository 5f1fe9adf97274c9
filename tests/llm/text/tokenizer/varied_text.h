#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/tokenizer.h"

namespace calrt::test {

/// The 10,000 strings of testdata/tokenizers/varied.py.
const std::vector<std::string>& varied_strings();

/// A file of testdata/tokenizers. `fields`, such as `"decoder": null`, replace the file's own.
Tokenizer family(std::string_view name, std::string_view fields = {});

}  // namespace calrt::test
