#include "calrt/compare.h"
#include "harness/check.h"
#include "harness/scratch.h"
#include "tensor/tensor_file.h"

// What NumPy would never write. tests/tools/run/numpy_checks.py has what it does.
namespace calrt::test {
namespace {

TensorPort port_of(std::string_view form) {
  const TensorView view = parse_tensor_view(form);
  return {"x", {.name = "x", .byte_size = view.offset + view.byte_size()}, view};
}

std::string npy_with(const std::string& dictionary, std::string_view data) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dictionary.size()) + '\0' +
         dictionary + std::string(data);
}

TEST_CASE("a header is read as Python would read it, and a damaged one is refused") {
  const Scratch scratch;
  const auto read = [&](const std::string& file) {
    TensorReader reader(scratch.write("x.npy", file), port_of("2xu8@1"));
    return std::string(reinterpret_cast<const char*>(reader.next().data()), 3);
  };
  const std::string good = npy_with(R"({"shape":(2L,) ,'fortran_order' :True,"descr":"u1"})", "ab");
  CHECK(read(good) == std::string("\0ab", 3));
  for (std::size_t size = 6; size < good.size(); ++size) {
    CHECK_ERROR(read(good.substr(0, size)), BadInput, "x.npy: ", "again");
  }
  CHECK_ERROR(read(good + "c"), BadInput, "save one array");
  for (const char* bad :
       {"", "{}", "{'descr': '|u1', 'shape': (2,)}", "{'descr': '|u1", "{'shape': (-2,)}",
        "{'shape': (99999999999999999999,)}", "{'other': 1}", "{'fortran_order': 0}",
        "{'descr': '|u1', 'fortran_order': False, 'shape': (2,)} x"}) {
    CHECK_ERROR(read(npy_with(bad, "ab")), BadInput, "x.npy: its .npy header is damaged");
  }
  const std::string start = "{'descr': '|u1', 'fortran_order': True, 'shape': ";
  CHECK_ERROR(read(npy_with(start + "(4611686018427387904, 2)}", "ab")), BadInput, "has 2 bytes");
  CHECK_ERROR(read(npy_with(start + "(9223372036854775808, 2)}", "")), BadInput, "64 bits");
  CHECK_ERROR(read(std::string("\x93NUMPY\4\0....", 12)), Unsupported, "version 4.0");
  CHECK_ERROR(read(std::string("\x93NUMPY\2\0\0\0\0\x7F", 12)), LimitExceeded, "limit is 64 KiB");
}

TEST_CASE("a comparison does not depend on its pieces, and takes only whole tensors") {
  const std::vector<float> expected{1, 2, 3, 4, 5, 6};
  const std::vector<float> actual{1, 2, 3, 4, 5.5, 6};
  const auto piece = [](const std::vector<float>& values, std::size_t first, std::size_t count) {
    return std::as_bytes(std::span(values).subspan(first, count));
  };
  Comparer comparer("y", DataType::F32, {2, 1, 3}, {.atol = 0.25}, true);
  comparer.add(piece(actual, 0, 2), piece(expected, 0, 2));
  CHECK_ERROR(comparer.finish(), InvalidArgument, "only 2 of 6");
  CHECK_ERROR(comparer.add(piece(actual, 0, 5), piece(expected, 0, 5)), InvalidArgument, "next");
  comparer.add(piece(actual, 2, 4), piece(expected, 2, 4));
  const Comparison result = comparer.finish();
  CHECK(result.worst_index == std::vector<std::uint64_t>{1, 0, 1});
  CHECK(result.max_ulp == 1U << 20);
  REQUIRE(result.maps.size() == 1);
  CHECK(result.maps[0].cells == std::vector<double>{0, 0, 0, 0, 0.5, 0});
  CHECK_CONTAINS(to_string(result), "[1,0,1] is 5.5, and 5 was expected");
  CHECK_ERROR(Comparer("y", DataType::F32, {1}, {.rtol = -1}), InvalidArgument, "negative");
}

}  // namespace
}  // namespace calrt::test
