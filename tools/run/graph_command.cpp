#include "run/graph_command.h"

#include <algorithm>
#include <deque>
#include <set>

#include "files/input_file.h"
#include "files/output_file.h"
#include "run/piped_input.h"
#include "run/report.h"
#include "run/run_device.h"
#include "support/checked.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt::tools {
namespace {

template <typename Named>
std::string names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  for (const Named& item : items) names.push_back(quote(item.name));
  return names.empty() ? "none" : join(names);
}

template <typename Named>
const Named& find_named(const std::vector<Named>& items, std::string_view name,
                        std::string_view option) {
  const auto found = std::ranges::find(items, name, &Named::name);
  if (found != items.end()) return *found;
  fail(ErrorCode::BadInput, "{}: there is no {}; the choices are {}", option, quote(name),
       names_of(items));
}

/// Splits NAME=VALUE. The name may be left out where there is only one.
template <typename Named>
std::pair<const Named&, std::string> split_assignment(const std::vector<Named>& items,
                                                      const std::string& given,
                                                      std::string_view option) {
  const std::size_t equals = given.find('=');
  if (equals == std::string::npos && items.size() == 1) return {items[0], given};
  if (equals == std::string::npos || equals + 1 == given.size()) {
    fail(ErrorCode::Usage, "{}: expected NAME=VALUE, not {}; the names are {}", option,
         quote(given), names_of(items));
  }
  return {find_named(items, trim(std::string_view(given).substr(0, equals)), option),
          given.substr(equals + 1)};
}

const Submodel& choose_submodel(const Calbin& package, const std::optional<std::string>& name) {
  if (name) return find_named(package.submodels, *name, "--model");
  if (package.submodels.size() == 1) return package.submodels[0];
  fail(ErrorCode::Usage, "choose a graph with --model: {}", names_of(package.submodels));
}

void check_input_size(const Tensor& tensor, const std::string& path, std::uint64_t size) {
  // A tensor's size may be more than its shape needs, and a file may match either.
  const auto needed = checked_product(element_size(tensor.type), tensor.shape);
  if (size == tensor.byte_size || (size != 0 && size == needed)) return;
  fail(ErrorCode::BadInput,
       "{} has {} bytes, and the input {} ({} {}) takes {}; give its raw bytes", path, size,
       quote(tensor.name), tensor.type_name, format_shape(tensor.shape), tensor.byte_size);
}

std::vector<std::byte> read_input(const Tensor& tensor, const std::string& path) {
  std::vector<std::byte> bytes;
  if (is_piped(path)) {
    const std::string piped = read_piped(path, std::min(tensor.byte_size, kMaxHostTensorBytes));
    check_input_size(tensor, path, piped.size());
    const auto view = std::as_bytes(std::span(piped));
    bytes.assign(view.begin(), view.end());
  } else {
    const InputFile file(path);
    if (file.is_git_lfs_pointer()) {
      fail(ErrorCode::BadInput, "{}: is a Git LFS pointer, not the data; run 'git lfs pull'", path);
    }
    check_input_size(tensor, path, file.size());
    bytes = file.read_all(kMaxHostTensorBytes);
  }
  if (tensor.byte_size <= kMaxHostTensorBytes) bytes.resize(tensor.byte_size);
  return bytes;
}

/// One spelling for each file, whether or not it exists yet.
std::filesystem::path identity_of(const std::filesystem::path& path) {
  std::error_code error;
  auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : resolved;
}

/// A job as the command line gives it, checked before anything is deployed.
class GraphRequest {
 public:
  GraphRequest(const Submodel& graph, const RunOptions& options) : graph_(graph) {
    add_inputs(options.inputs);
    for (const std::string& given : options.csrs) add_csr(given);
    for (const std::string& given : options.outputs) {
      const auto [tensor, path] = split_assignment(graph.outputs, given, "--output");
      add_output(tensor, path);
    }
    if (options.dump_folder.empty()) return;
    make_folder(options.dump_folder);
    for (const Tensor& tensor : graph.outputs) {
      std::string name = tensor.name;
      std::ranges::replace(name, '/', '_');
      add_output(tensor, options.dump_folder / (name + ".bin"));
    }
  }

  const std::vector<SavedOutput>& outputs() const { return outputs_; }

  std::vector<TensorBuffer> run(Runtime& runtime) const {
    const Job job = runtime.submit(graph_.name, inputs_, csrs_);
    job.wait();
    std::vector<TensorBuffer> results;
    for (const SavedOutput& output : outputs_) results.push_back(job.read(output.name));
    return results;
  }

  void save(const std::vector<TensorBuffer>& results) {
    for (std::size_t index = 0; index < results.size(); ++index) {
      files_[index].write(results[index].bytes());
    }
    for (OutputFile& file : files_) file.commit();
  }

 private:
  void add_inputs(const std::vector<std::string>& assignments) {
    std::vector<const Tensor*> given;
    for (const std::string& assignment : assignments) {
      const auto [tensor, path] = split_assignment(graph_.inputs, assignment, "--input");
      given.push_back(&tensor);
      inputs_.emplace_back(tensor.name, contents_.emplace_back(read_input(tensor, path)));
    }
    for (const Tensor& tensor : graph_.inputs) {
      if (std::ranges::count(given, &tensor) == 1) continue;
      fail(ErrorCode::Usage, "give each input of {} once, as in --input {}=FILE",
           quote(graph_.name), tensor.name);
    }
  }

  void add_csr(const std::string& assignment) {
    const auto [csr, text] = split_assignment(graph_.csrs, assignment, "--csr");
    const auto value = parse_unsigned(trim(text));
    if (!value || *value > ~0U || std::ranges::count(csrs_, csr.offset, &CsrValue::offset) > 0) {
      fail(ErrorCode::Usage, "--csr: give {} once, with a whole number from 0 to {}",
           quote(csr.name), ~0U);
    }
    csrs_.push_back({csr.offset, static_cast<std::uint32_t>(*value)});
  }

  void add_output(const Tensor& tensor, const std::filesystem::path& path) {
    if (!is_piped(path) && !destinations_.insert(identity_of(path)).second) {
      fail(ErrorCode::Usage, "two outputs would go to {}; give each its own file", path.string());
    }
    outputs_.push_back({tensor.name, path.string(), tensor.byte_size});
    files_.emplace_back(path);
  }

  const Submodel& graph_;
  std::deque<std::vector<std::byte>> contents_;
  std::vector<Input> inputs_;
  std::vector<CsrValue> csrs_;
  std::vector<SavedOutput> outputs_;
  std::set<std::filesystem::path> destinations_;
  std::deque<OutputFile> files_;
};

}  // namespace

int run_graph(RunOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  const Calbin package = options.package.load();
  const Submodel& graph = choose_submodel(package, options.model);
  GraphRequest request(graph, options);
  if (request.outputs().empty()) log_warning("no output is kept; add --output NAME=FILE");
  const auto load_time = std::chrono::steady_clock::now() - started;

  const RunDevice device(options, package);
  auto runtime = device.deploy<Runtime>(package, options.device.runtime_options());
  std::vector<TensorBuffer> results;
  run_with_retries(runtime, options.generator.retries, [&] { results = request.run(runtime); });
  request.save(results);
  device.finish();
  Report(runtime, load_time, options.json).graph(graph.name, request.outputs());
  return 0;
}

}  // namespace calrt::tools
