#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "calrt/calrt.h"
#include "calrt/llm/engine.h"

struct calrt_generation {
 public:
  /// Without `shows_parts`, pieces and the result have the sizes that an older program knows.
  calrt_generation(calrt::Stream stream, bool shows_parts)
      : stream_(std::move(stream)), shows_parts_(shows_parts) {}

  /// Passes pieces on until the end or the timeout; with one of 0, until none is ready. Gives the
  /// result, or null if there is none yet. Throws if the generation failed.
  const calrt_result* read(calrt_piece_callback on_piece, void* user,
                           std::optional<std::chrono::milliseconds> timeout);

  /// Any thread may call this.
  void cancel() const { stream_.cancel(); }

 private:
  calrt_piece view_of(const calrt::Piece& piece);

  calrt::Stream stream_;
  bool shows_parts_;
  bool declined_ = false;                ///< The callback wants no more pieces.
  std::vector<calrt_logprob> logprobs_;  ///< The last piece's.
  std::vector<calrt_tool_call> calls_;   ///< The last piece's, and then the result's.
  std::optional<calrt::GenerationResult> result_;
  calrt_result result_view_{};
};
