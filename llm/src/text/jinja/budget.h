#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

// What one parse or one rendering may cost. The counters belong to the thread, so that every
// string and container can charge them without carrying a pointer.
namespace calrt::jinja {

inline constexpr std::size_t kMaxSourceBytes = std::size_t{1} << 20;
/// Of blocks and brackets in the source, and of lists and dicts in a value.
inline constexpr int kMaxNesting = 100;
/// Of expressions, blocks and macro calls under way at once.
inline constexpr int kMaxEvaluationDepth = 500;
inline constexpr std::int64_t kMaxSteps = 20'000'000;
/// Reading or copying this much text counts as one step.
inline constexpr std::int64_t kBytesPerStep = 16;
/// Of any string, the output among them.
inline constexpr std::size_t kMaxTextBytes = std::size_t{32} << 20;
inline constexpr std::int64_t kMaxMemoryBytes = std::int64_t{256} << 20;
/// The same as in Jinja2's sandbox.
inline constexpr std::int64_t kMaxRangeLength = 100'000;

/// Gives this thread a full budget. Each function below throws LimitExceeded once it is used up.
void start_budget(std::int64_t max_steps = kMaxSteps);

void spend_steps(std::size_t steps = 1);
void spend_bytes(std::size_t bytes);
void claim_memory(std::size_t bytes);
void release_memory(std::size_t bytes) noexcept;

/// One level of recursion, for as long as it lives.
class Descent {
 public:
  explicit Descent(int max_depth);
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent();
};

/// An allocator that counts against kMaxMemoryBytes.
template <typename T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <typename Other>
  Metered(const Metered<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    claim_memory(count * kBytes);
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, std::size_t count) noexcept {
    release_memory(count * kBytes);
    std::allocator<T>().deallocate(memory, count);
  }
  friend bool operator==(const Metered&, const Metered&) { return true; }

 private:
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may rightly be a pointer.
  static constexpr std::size_t kBytes = sizeof(T);
};

template <typename T>
using MeteredVector = std::vector<T, Metered<T>>;

template <typename T>
std::shared_ptr<T> make_metered(T object) {
  return std::allocate_shared<T>(Metered<T>(), std::move(object));
}

}  // namespace calrt::jinja
