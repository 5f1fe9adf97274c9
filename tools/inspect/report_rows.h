#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "inspect/page.h"
#include "inspection/contents.h"

// What the report says, as rows of plain text for the terminal and for the HTML page. The compiler
// describes every package as a language model; for one that is none, those words are left out.
namespace calrt::tools {

/// Of one cell each.
std::vector<Row> model_rows(const Inspection& inspection);
std::vector<Row> plan_rows(const Inspection& inspection);
/// Phase, graph, and its logits with the reason for the choice. None without a plan.
std::vector<Row> phase_rows(const Inspection& inspection);

/// Kind, size and address.
std::vector<Row> reservation_rows(const Calbin& package);
/// File, size, address and chiplets, with the pieces of a file taken together.
std::vector<Row> weight_rows(const Calbin& package);

std::string graph_summary(const Inspection& inspection, const Submodel& graph);
/// "in" or "out", name, true type and shape, size, ping, pong, and a remark.
std::vector<Row> tensor_rows(const Inspection& inspection, const Submodel& graph, bool outputs);
/// "csr", name and offset. Without the KV cache's registers, unless `with_kv` is set.
std::vector<Row> csr_rows(const Submodel& graph, bool with_kv);

/// Kind, file, size, chiplets, and what it holds.
Row program_row(const Program& program, const ProgramFile& file);
/// Name, size, address and use. None for a file that is no ELF image.
std::vector<Row> section_rows(const ProgramFile& file);

/// Findings with one severity, code and remedy are a group. Errors come first.
std::vector<std::vector<const Finding*>> group_findings(const Inspection& inspection);
/// "FILE:LINE".
std::string place_of(const Finding& finding);
/// "1 error, 0 warnings, 2 notes".
std::string finding_counts(const Inspection& inspection);

}  // namespace calrt::tools
