#include "bench/baseline_sampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#ifdef CALRT_HAVE_LLAMA_CPP
#include <llama.h>

#include <fmt/format.h>
#endif

namespace calrt::tools {
namespace {

/// One for each token, made anew from each row.
template <typename Candidate>
class CandidateArray {
 public:
  std::span<Candidate> fill(const LogitsView& logits) {
    const Bf16* const row =
        logits.tiled() ? gather(logits) : reinterpret_cast<const Bf16*>(logits.data());
    candidates_.resize(logits.size());
    const std::span<Candidate> all = candidates_;
    for (std::size_t i = 0; i < all.size(); ++i) {
      all[i] = {static_cast<std::int32_t>(i), row[i].to_float(), 0};
    }
    return all;
  }

 private:
  // In a loop of its own, where many cache misses can be under way at once.
  const Bf16* gather(const LogitsView& logits) {
    constexpr std::size_t kRun = kTileRowBytes / sizeof(Bf16);
    gathered_.resize(logits.size());
    for (std::size_t run = 0; run < gathered_.size() / kRun; ++run) {
      std::memcpy(static_cast<void*>(&gathered_[run * kRun]), logits.data() + run * kTileBytes,
                  kTileRowBytes);
    }
    return gathered_.data();
  }

  std::vector<Bf16> gathered_;
  std::vector<Candidate> candidates_;
};

#ifdef CALRT_HAVE_LLAMA_CPP

constexpr bool kHaveLlamaCpp = true;

class BaselineSampler {
 public:
  explicit BaselineSampler(const SamplingOptions& options)
      : chain_(llama_sampler_chain_init(llama_sampler_chain_default_params()), llama_sampler_free) {
    const auto add = [&](llama_sampler* step) { llama_sampler_chain_add(chain_.get(), step); };
    // In llama.cpp's own order, and only the steps that do something.
    if (options.top_k != 0) add(llama_sampler_init_top_k(static_cast<std::int32_t>(options.top_k)));
    if (options.top_p < 1) add(llama_sampler_init_top_p(options.top_p, 1));
    if (options.min_p > 0) add(llama_sampler_init_min_p(options.min_p, 1));
    if (options.temperature != 0 && options.temperature != 1) {
      add(llama_sampler_init_temp(options.temperature));
    }
    add(options.temperature == 0 ? llama_sampler_init_greedy() : llama_sampler_init_dist(1));
  }

  Token operator()(const LogitsView& logits) {
    const std::span<llama_token_data> all = candidates_.fill(logits);
    llama_token_data_array array{all.data(), all.size(), -1, false};
    llama_sampler_apply(chain_.get(), &array);
    return array.data[array.selected].id;
  }

 private:
  std::shared_ptr<llama_sampler> chain_;
  CandidateArray<llama_token_data> candidates_;
};

#else

constexpr bool kHaveLlamaCpp = false;

class BaselineSampler {
 public:
  explicit BaselineSampler(SamplingOptions options) : options_(std::move(options)) {}

  Token operator()(const LogitsView& logits) {
    const std::span<Candidate> all = candidates_.fill(logits);
    const auto better = [](const Candidate& a, const Candidate& b) { return a.logit > b.logit; };
    const auto begin = all.begin();
    auto end = all.end();
    if (options_.top_k != 0) {
      end = begin + std::min<std::size_t>(options_.top_k, all.size());
      std::partial_sort(begin, end, all.end(), better);
    } else if (options_.top_p < 1) {
      std::sort(begin, end, better);
    }
    const Candidate best = *std::min_element(begin, end, better);
    return options_.temperature == 0 ? best.id : draw({begin, end}, best.logit);
  }

 private:
  struct Candidate {
    std::int32_t id;
    float logit;
    float weight;
  };

  /// `candidates` are best first if top-p or min-p is on.
  Token draw(std::span<Candidate> candidates, float best) {
    double total = 0;
    for (Candidate& candidate : candidates) {
      total += candidate.weight = std::exp((candidate.logit - best) / options_.temperature);
    }
    double kept = 0;
    for (const Candidate& candidate : candidates) {
      if (kept >= total * options_.top_p || candidate.weight < options_.min_p) break;
      kept += candidate.weight;
    }
    double point = std::uniform_real_distribution<double>(0, kept)(random_);
    for (const Candidate& candidate : candidates) {
      if ((point -= candidate.weight) < 0) return candidate.id;
    }
    return candidates.front().id;
  }

  SamplingOptions options_;
  CandidateArray<Candidate> candidates_;
  std::mt19937 random_;
};

#endif

}  // namespace

bool baseline_is_llama_cpp() { return kHaveLlamaCpp; }

std::string baseline_sampler_build() {
#ifdef CALRT_HAVE_LLAMA_CPP
  return fmt::format("the library that this program links; {}", llama_print_system_info());
#else
  return "";
#endif
}

std::function<Token(const LogitsView&)> make_baseline_sampler(const SamplingOptions& options) {
  return BaselineSampler(options);
}

}  // namespace calrt::tools
