#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "calrt/llm/engine.h"

namespace calrt::tools {

/// Counts what the Engine does not, and reports both to Prometheus. Any thread may call it.
class Metrics {
 public:
  void count_response(unsigned status);
  void count_generation(const GenerationStats& stats);

  /// In the text format, version 0.0.4.
  std::string render(const EngineStatus& engine) const;

 private:
  class Histogram {
   public:
    void add(std::chrono::duration<double> time);
    std::string render(std::string_view name, std::string_view help) const;

   private:
    static constexpr std::array kBounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                        0.5,   1.0,    2.5,   5.0,  10.0,  30.0, 60.0};
    std::array<std::uint64_t, kBounds.size()> at_most_{};
    std::uint64_t count_ = 0;
    double sum_ = 0;
  };

  mutable std::mutex mutex_;
  std::map<unsigned, std::uint64_t> responses_;
  Histogram time_to_first_token_;
  Histogram time_per_token_;
};

}  // namespace calrt::tools
