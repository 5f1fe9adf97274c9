#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "bindings/python/bindings.h"
#include "bindings/python/doorbell.h"
#include "bindings/python/interpreter.h"
#include "calrt/model.h"

namespace calrt::python {

/// A submitted request. Making and dropping one need no GIL, and it may outlive its model.
/// Where a call takes `whole`, it is about the result, and otherwise about the next piece.
class Request {
 public:
  Request(Model& model, GenerationRequest request);

  bool is_ready(bool whole) const;
  /// Until it is ready, or a signal's handler raises.
  void wait(bool whole) const;
  /// Rings once it is ready, which may be at once.
  void ring_when_ready(bool whole, Doorbell bell, std::uint64_t waiter);

  /// These give the fields of a calrt.Piece, or None after the last, and those of a calrt.Reply.
  /// Both wait if they must.
  nb::object next();
  nb::dict result() const;

  void cancel() const { stream_.cancel(); }
  const std::vector<Token>& prompt() const { return prompt_; }

 private:
  class Listeners;

  std::vector<Token> prompt_;
  std::size_t dropped_messages_;
  std::optional<Tokenizer> tokenizer_;
  std::shared_ptr<Listeners> listeners_;
  Stream stream_;
  Origin origin_;
};

}  // namespace calrt::python
