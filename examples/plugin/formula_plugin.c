/* A complete CALRT device plugin with no hardware behind it. Its logits follow the fake device's
 * formula, so it gives the same tokens. A driver keeps the outline, and replaces the memory and
 * the arithmetic with calls to its board.
 *
 *   cc -shared -fPIC -I device/include examples/plugin/formula_plugin.c -o libformula.so
 *   calrt-device check plugin:path=libformula.so
 *
 * Its one option, memory_mb=N, limits the host memory that tensors may take (default 1024). */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calrt/device/plugin.h"

enum { PAGE_BYTES = 65536, BUCKETS = 1024, MAX_GRAPHS = 256 };
#define EMPTY_HASH 2166136261U

typedef struct Page {
  struct Page* next;
  calrt_plugin_address start;
  unsigned char bytes[PAGE_BYTES];
} Page;

/* What we keep of a description, whose pointers do not outlast the call. */
typedef struct Graph {
  uint32_t chip;
  calrt_plugin_tensor* tensors; /* Inputs, then outputs. */
  size_t input_count;
  size_t tensor_count;
  calrt_plugin_row* rows; /* Null unless it is a language graph. */
  calrt_plugin_language language;
} Graph;

/* Our "KV": the hash after each token, so that a row can be rewound. */
typedef struct Row {
  uint32_t length;
  uint32_t* hashes;
} Row;

struct calrt_plugin_device {
  uint64_t max_pages;
  uint64_t page_count;
  Page* pages[BUCKETS];
  calrt_plugin_range* ranges; /* Reservations, then weights. */
  size_t reservation_count;
  size_t range_count;
  Graph graphs[MAX_GRAPHS];
  Row* rows;
  size_t row_count;
};

typedef calrt_plugin_device Device;
typedef calrt_plugin_address Address;
typedef calrt_plugin_error Error;
typedef calrt_plugin_status Status;

__attribute__((format(printf, 3, 4))) static Status report(Error* error, Status status,
                                                           const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  return status;
}

static Status out_of_memory(Error* error) {
  return report(error, CALRT_PLUGIN_UNSUPPORTED, "out of memory; raise memory_mb");
}

/* Memory */

static int is_inside(const calrt_plugin_range* ranges, size_t count, Address at, uint64_t size) {
  for (size_t i = 0; i < count && at.chip < 96; ++i) {
    const calrt_plugin_range* range = &ranges[i];
    if ((range->chips.words[at.chip / 32] >> at.chip % 32 & 1) && at.address >= range->address &&
        size <= range->size && at.address - range->address <= range->size - size) {
      return 1;
    }
  }
  return 0;
}

static Page* page_at(Device* device, Address at) {
  at.address -= at.address % PAGE_BYTES;
  Page** link = &device->pages[at.address / PAGE_BYTES % BUCKETS];
  while (*link && ((*link)->start.chip != at.chip || (*link)->start.address != at.address)) {
    link = &(*link)->next;
  }
  if (!*link && device->page_count < device->max_pages && (*link = calloc(1, sizeof(Page)))) {
    (*link)->start = at;
    ++device->page_count;
  }
  return *link;
}

/* Writes `in` or reads into `out`, whichever is given. */
static Status transfer(Device* device, Address at, const unsigned char* in, unsigned char* out,
                       size_t size, Error* error) {
  if (!is_inside(device->ranges, device->reservation_count, at, size)) {
    return report(error, CALRT_PLUGIN_REFUSED, "%zu bytes at %#" PRIx64 " are not reserved", size,
                  at.address);
  }
  for (size_t done = 0, count = 0; done < size; done += count, at.address += count) {
    Page* page = page_at(device, at);
    if (!page) return out_of_memory(error);
    const size_t offset = at.address % PAGE_BYTES;
    count = size - done < PAGE_BYTES - offset ? size - done : PAGE_BYTES - offset;
    if (in) memcpy(page->bytes + offset, in + done, count);
    if (out) memcpy(out + done, page->bytes + offset, count);
  }
  return CALRT_PLUGIN_OK;
}

static Status write_memory(Device* device, Address to, const void* bytes, size_t size,
                           Error* error) {
  /* The formula has no use for weights. */
  const size_t weights = device->range_count - device->reservation_count;
  if (weights && is_inside(device->ranges + device->reservation_count, weights, to, size)) {
    return CALRT_PLUGIN_OK;
  }
  return transfer(device, to, bytes, NULL, size, error);
}

static Status read_memory(Device* device, Address from, void* bytes, size_t size, Error* error) {
  return transfer(device, from, NULL, bytes, size, error);
}

static Status read_strided(Device* device, Address from, void* bytes, size_t size, uint64_t run,
                           uint64_t step, Error* error) {
  Status status = CALRT_PLUGIN_OK;
  for (size_t done = 0; !status && done < size; done += run, from.address += step) {
    const size_t count = size - done < run ? size - done : run;
    status = read_memory(device, from, (unsigned char*)bytes + done, count, error);
  }
  return status;
}

/* Jobs. They run inside submit; a driver would queue them there, and block in wait. */

static Address element(const Graph* graph, size_t tensor, uint32_t slot, uint64_t offset) {
  return (Address){graph->chip, graph->tensors[tensor].addresses[slot] + offset};
}

static Status read_word(Device* device, const Graph* graph, uint32_t input, uint32_t slot,
                        uint64_t index, uint32_t* word, Error* error) {
  const uint64_t offset = index * graph->tensors[input].element_size;
  return read_memory(device, element(graph, input, slot, offset), word, sizeof *word, error);
}

/* The best token has logit 8 and the others 0. A bf16 is the high half of an f32. */
static Status write_logits(Device* device, const Graph* graph, uint32_t slot, uint64_t row,
                           uint32_t hash, Error* error) {
  const calrt_plugin_language* language = &graph->language;
  const uint64_t size = language->logit_size;
  const uint64_t tile = 32 / size; /* Columns in a tile of 16 rows. */
  const uint32_t best = (hash >> 8) % language->vocabulary;
  Status status = CALRT_PLUGIN_OK;
  for (uint64_t column = 0; !status && column < language->vocabulary; column += tile) {
    unsigned char bytes[32] = {0};
    if (best / tile == column / tile) bytes[(best % tile + 1) * size - 1] = 0x41;
    const uint64_t index =
        language->tiled ? row / 16 * language->logits_width * 16 + column * 16 + row % 16 * tile
                        : row * language->logits_width + column;
    const uint64_t left = language->vocabulary - column;
    const Address to =
        element(graph, graph->input_count + language->logits_output, slot, index * size);
    status = write_memory(device, to, bytes, (left < tile ? left : tile) * size, error);
  }
  return status;
}

static Status run_row(Device* device, const Graph* graph, uint32_t slot, size_t index,
                      uint32_t count, uint32_t total, Error* error) {
  const calrt_plugin_language* language = &graph->language;
  Row* row = &device->rows[index];
  const uint32_t past = total - count;
  if (count > language->max_tokens || count > total || total > language->context_length ||
      past > row->length || (past < row->length && !language->rewindable)) {
    return report(error, CALRT_PLUGIN_REFUSED, "the registers disagree with KV row %zu", index);
  }
  uint32_t* hashes = realloc(row->hashes, total * sizeof *hashes);
  if (!hashes) return out_of_memory(error);
  row->hashes = hashes;
  row->length = total;

  const int decodes = language->phase != CALRT_PLUGIN_PREFILL && count == 1;
  Status status = CALRT_PLUGIN_OK;
  for (uint32_t i = 0; !status && i < count; ++i) {
    const uint64_t word = decodes ? index : i;
    uint32_t token = 0;
    uint32_t position = 0;
    status = read_word(device, graph, language->tokens_input, slot, word, &token, error);
    if (status) break;
    status = read_word(device, graph, language->positions_input, slot, word, &position, error);
    const uint32_t before = past + i == 0 ? EMPTY_HASH : hashes[past + i - 1];
    hashes[past + i] = (((before ^ token) * 16777619U) ^ position) * 16777619U;
    if (status || (!language->row_per_token && i + 1 < count)) continue;
    const uint64_t logits_row = decodes ? index * language->logits_rows_per_sequence
                                : language->row_per_token ? i
                                                          : 0;
    status = write_logits(device, graph, slot, logits_row, hashes[past + i], error);
  }
  return status;
}

/* Any other graph fills each output with its first input, over and over. */
static Status run_plain(Device* device, const Graph* graph, uint32_t slot, Error* error) {
  const uint64_t period = graph->input_count ? graph->tensors[0].byte_size : 0;
  Status status = CALRT_PLUGIN_OK;
  for (size_t output = graph->input_count; output < graph->tensor_count; ++output) {
    for (uint64_t i = 0; !status && i < graph->tensors[output].byte_size; ++i) {
      unsigned char byte = 0;
      if (period)
        status = read_memory(device, element(graph, 0, slot, i % period), &byte, 1, error);
      if (!status) status = write_memory(device, element(graph, output, slot, i), &byte, 1, error);
    }
  }
  return status;
}

static uint32_t csr_at(const calrt_plugin_csr_value* csrs, size_t count, uint64_t offset) {
  for (size_t i = 0; i < count; ++i) {
    if (csrs[i].offset == offset) return csrs[i].value;
  }
  return 0;
}

static Status submit_job(Device* device, uint64_t job, uint32_t id, uint32_t slot,
                         const calrt_plugin_csr_value* csrs, size_t csr_count, Error* error) {
  (void)job;
  const Graph* graph = &device->graphs[id];
  if (!graph->rows) return run_plain(device, graph, slot, error);
  Status status = CALRT_PLUGIN_OK;
  for (size_t row = 0; !status && row < graph->language.row_count; ++row) {
    const uint32_t count = csr_at(csrs, csr_count, graph->rows[row].new_tokens);
    const uint32_t total = csr_at(csrs, csr_count, graph->rows[row].total_tokens);
    if (count) status = run_row(device, graph, slot, row, count, total, error);
  }
  return status;
}

static Status wait_job(Device* device, uint64_t job, uint64_t timeout_ms, Error* error) {
  (void)device, (void)job, (void)timeout_ms, (void)error;
  return CALRT_PLUGIN_OK;
}

static Status reset_row(Device* device, uint32_t row, Error* error) {
  if (row >= device->row_count) {
    return report(error, CALRT_PLUGIN_REFUSED, "there is no KV row %" PRIu32, row);
  }
  device->rows[row].length = 0;
  return CALRT_PLUGIN_OK;
}

/* The device's life */

/* Two arrays as one new one, or null. */
static void* joined(const void* first, size_t first_size, const void* second, size_t second_size) {
  unsigned char* both = malloc(first_size + second_size + 1);
  if (both && first_size) memcpy(both, first, first_size);
  if (both && second_size) memcpy(both + first_size, second, second_size);
  return both;
}

static void free_graph(Graph* graph) {
  free(graph->tensors);
  free(graph->rows);
}

static Status reset_device(Device* device, Error* error) {
  (void)error;
  for (size_t i = 0; i < BUCKETS; ++i) {
    for (Page *page = device->pages[i], *next = NULL; page; page = next) {
      next = page->next;
      free(page);
    }
  }
  for (size_t i = 0; i < MAX_GRAPHS; ++i) free_graph(&device->graphs[i]);
  for (size_t i = 0; i < device->row_count; ++i) free(device->rows[i].hashes);
  free(device->rows);
  free(device->ranges);
  *device = (Device){.max_pages = device->max_pages};
  return CALRT_PLUGIN_OK;
}

static Status attach(Device* device, const calrt_plugin_package* package,
                     uint32_t* weights_in_place, Error* error) {
  (void)weights_in_place;
  reset_device(device, error);
  device->ranges =
      joined(package->reservations, package->reservation_count * sizeof(calrt_plugin_range),
             package->weights, package->weight_count * sizeof(calrt_plugin_range));
  if (!device->ranges) return out_of_memory(error);
  device->reservation_count = package->reservation_count;
  device->range_count = package->reservation_count + package->weight_count;
  return CALRT_PLUGIN_OK;
}

static Status load(Device* device, uint32_t id, const calrt_plugin_graph* given, Error* error) {
  const calrt_plugin_language* language = given->language;
  if (id >= MAX_GRAPHS) return report(error, CALRT_PLUGIN_UNSUPPORTED, "too many graphs");
  if (language && language->token_output != CALRT_PLUGIN_NO_TENSOR) {
    return report(error, CALRT_PLUGIN_UNSUPPORTED, "%s samples on the device", given->name);
  }
  Graph* graph = &device->graphs[id];
  free_graph(graph); /* From a load that failed. */
  *graph =
      (Graph){.chip = given->tensor_chip,
              .tensors = joined(given->inputs, given->input_count * sizeof(calrt_plugin_tensor),
                                given->outputs, given->output_count * sizeof(calrt_plugin_tensor)),
              .input_count = given->input_count,
              .tensor_count = given->input_count + given->output_count};
  if (!graph->tensors) return out_of_memory(error);
  if (!language) return CALRT_PLUGIN_OK;

  graph->language = *language;
  graph->rows = joined(language->rows, language->row_count * sizeof(calrt_plugin_row), NULL, 0);
  if (!graph->rows) return out_of_memory(error);
  if (language->row_count <= device->row_count) return CALRT_PLUGIN_OK;
  Row* rows = realloc(device->rows, language->row_count * sizeof(Row));
  if (!rows) return out_of_memory(error);
  device->rows = rows;
  while (device->row_count < language->row_count) rows[device->row_count++] = (Row){0, NULL};
  return CALRT_PLUGIN_OK;
}

static Status open_device(const calrt_plugin_option* options, size_t option_count, Device** device,
                          uint32_t* capabilities, Error* error) {
  unsigned long long megabytes = 1024;
  for (size_t i = 0; i < option_count; ++i) {
    char* end = NULL;
    megabytes = strtoull(options[i].value, &end, 10);
    if (strcmp(options[i].name, "memory_mb") != 0 || *end || megabytes < 1 || megabytes > 1 << 20) {
      return report(error, CALRT_PLUGIN_BAD_OPTION,
                    "%s=%s: the only option is memory_mb, from 1 to 1048576", options[i].name,
                    options[i].value);
    }
  }
  *device = calloc(1, sizeof(Device));
  if (!*device) return report(error, CALRT_PLUGIN_UNAVAILABLE, "out of memory");
  (*device)->max_pages = (megabytes << 20) / PAGE_BYTES;
  *capabilities = CALRT_PLUGIN_KEEPS_KV;
  return CALRT_PLUGIN_OK;
}

static void close_device(Device* device) {
  reset_device(device, NULL);
  free(device);
}

const calrt_plugin* calrt_plugin_entry(void) {
  static const calrt_plugin table = {.struct_size = sizeof table,
                                     .abi_version = CALRT_PLUGIN_ABI_VERSION,
                                     .name = "formula",
                                     .open = open_device,
                                     .close = close_device,
                                     .attach = attach,
                                     .load = load,
                                     .write = write_memory,
                                     .read = read_memory,
                                     .submit = submit_job,
                                     .wait = wait_job,
                                     .reset_row = reset_row,
                                     .reset = reset_device,
                                     .read_strided = read_strided};
  return &table;
}
