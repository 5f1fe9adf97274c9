#include "files/file_or_pipe.h"

#include <algorithm>
#include <vector>

#include "support/checked.h"

namespace calrt {

FileOrPipe::FileOrPipe(const std::filesystem::path& path) {
  if (path == "-" || is_piped(path)) {
    pipe_.emplace(path);
  } else {
    file_.emplace(path);
  }
}

std::optional<std::uint64_t> FileOrPipe::left() const {
  if (spool_) return spool_->size() - position_;
  return file_ ? std::optional(file_->size() - position_) : std::nullopt;
}

void FileOrPipe::read_ahead(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (spool_) spool_->read_at(position_ + offset, bytes);
  if (file_) file_->read_at(position_ + offset, bytes);
}

std::size_t FileOrPipe::read_pipe(std::span<std::byte> bytes) {
  const std::size_t early = peeked_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
  peeked_.erase(0, early);
  return early + (pipe_ ? pipe_->read(bytes.subspan(early)) : 0);
}

std::string FileOrPipe::peek(std::size_t count) {
  const auto known = left();
  std::string text(std::min<std::uint64_t>(count, known.value_or(count)), '\0');
  if (known) {
    read_ahead(0, std::as_writable_bytes(std::span(text)));
  } else {
    text.resize(read_pipe(std::as_writable_bytes(std::span(text))));
    peeked_.insert(0, text);
  }
  return text;
}

std::size_t FileOrPipe::read(std::span<std::byte> bytes) {
  const auto known = left();
  if (!known) return read_pipe(bytes);
  const std::size_t count = std::min<std::uint64_t>(bytes.size(), *known);
  read_ahead(0, bytes.first(count));
  position_ += count;
  return count;
}

void FileOrPipe::spool(std::uint64_t limit) {
  if (left()) return;
  const std::uint64_t room = checked_add(limit, 1).value_or(limit);
  Spool rest(room);
  std::vector<std::byte> buffer(1 << 16);
  while (rest.size() < room) {
    const auto part = std::span(buffer).first(std::min(buffer.size(), room - rest.size()));
    const std::size_t count = read_pipe(part);
    rest.append(part.first(count));
    if (count < part.size()) break;
  }
  spool_ = std::move(rest);
}

}  // namespace calrt
