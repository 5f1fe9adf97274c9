#include "pack/pack.h"

#include <set>

#include <nlohmann/json.hpp>

#include "files/output_file.h"
#include "pack/payloads.h"
#include "pack/staged_package.h"
#include "pack/text_files.h"
#include "package/manifest_writer.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

PackSummary summarize(const SourceModel& model, const PackageLayout& layout,
                      const TextFiles& files) {
  PackSummary summary{.architecture = model.architecture,
                      .weight_bytes = weight_bytes_of(layout.package),
                      .vocabulary = model.shape.vocabulary,
                      .max_sequence_length = layout.package.max_sequence_length,
                      .prefill_chunk = layout.prefill_chunk,
                      .has_tokenizer = files.contains("tokenizer.json")};
  for (const SourceWeight& weight : model.weights) {
    summary.parameters += std::uint64_t{weight.spec.rows} * weight.spec.columns;
  }
  return summary;
}

std::set<std::filesystem::path> weight_files_of(const SourceModel& model) {
  std::set<std::filesystem::path> files;
  for (const SourceWeight& weight : model.weights) {
    for (const SourcePart& part : weight.parts) files.insert(part.file);
  }
  return files;
}

}  // namespace

PackSummary pack(const PackOptions& options) {
  const SourceModel model = read_source_model(options.source);
  const TextFiles files = gather_text_files(model, options);
  PackageLayout layout = lay_out(model, options);
  PackSummary summary = summarize(model, layout, files);
  if (summary.max_sequence_length > model.context_length) {
    log_warning(
        "--max-seq-len is beyond the {} that the model was made for; expect poor text there",
        count_of(model.context_length, "token"));
  }

  StagedPackage staged(options.out, options.force);
  staged.check_outside(options.source);
  for (const auto& file : weight_files_of(model)) staged.check_outside(file);
  if (options.tokenizer) staged.check_outside(*options.tokenizer);
  staged.check_room_for(summary.weight_bytes);

  layout.package.root = staged.folder();
  write_payloads(model, layout, options.progress);
  for (const auto& [name, content] : files) {
    make_folder((staged.folder() / name).parent_path());
    write_file(staged.folder() / name, content);
  }
  // Last, so that what a kill leaves behind does not load as a package.
  write_manifests(layout.package);
  staged.commit();
  return summary;
}

std::string describe(const PackSummary& summary, const PackOptions& options, bool as_json) {
  const char* layout = options.tiled ? "tiled" : "flat";
  if (as_json) {
    const Json document = {{"package", options.out.string()},
                           {"architecture", summary.architecture},
                           {"parameters", summary.parameters},
                           {"weight_bytes", summary.weight_bytes},
                           {"chips", options.chips},
                           {"vocabulary_size", summary.vocabulary},
                           {"maximum_sequence_length", summary.max_sequence_length},
                           {"maximum_batch_size", options.batch},
                           {"prefill_chunk", summary.prefill_chunk},
                           {"logits", layout},
                           {"logits_type", to_string(options.logits_type)},
                           {"tokenizer", summary.has_tokenizer}};
    return dump_json(document, 2) + "\n";
  }
  return fmt::format(
      "Packed {} for the reference device, which runs on the CPU. It holds no NPU code.\n"
      "  model    {}, {} parameters, {} on {}\n"
      "  context  {} in {}, prefilled {} at a time\n"
      "  logits   {} {}, vocabulary {}\n",
      printable(options.out.string()), summary.architecture, summary.parameters,
      format_bytes(summary.weight_bytes), count_of(options.chips, "chiplet"),
      count_of(summary.max_sequence_length, "token"), count_of(options.batch, "KV row"),
      summary.prefill_chunk, layout, to_string(options.logits_type), summary.vocabulary);
}

}  // namespace calrt::tools
