/* The C ABI of a CALRT device plugin: a shared library that `plugin:path=LIB` loads. This header
 * is plain C99 and stands alone; a plugin links nothing of CALRT's.
 *
 * The functions mean what DeviceIo's of the same names do (calrt/device_io.h). One thread at a time
 * calls a device. No pointer that CALRT passes stays valid after the call.
 *
 * Within one ABI version, a struct that starts with `struct_size` may gain fields at its end, and
 * no other struct changes. Read a later field only if `struct_size` covers it. */
#ifndef CALRT_DEVICE_PLUGIN_H
#define CALRT_DEVICE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CALRT_PLUGIN_ABI_VERSION 1

/* What a call returns. Any other value counts as CALRT_PLUGIN_LOST. */
typedef int32_t calrt_plugin_status;
enum {
  CALRT_PLUGIN_OK = 0,
  CALRT_PLUGIN_BAD_OPTION = 1,  /* An option of the URI is unknown or wrong. */
  CALRT_PLUGIN_UNSUPPORTED = 2, /* The package or graph is valid, but not for this device. */
  CALRT_PLUGIN_UNAVAILABLE = 3, /* The device cannot be opened. */
  CALRT_PLUGIN_BUSY = 4,        /* Another process holds it. */
  CALRT_PLUGIN_REFUSED = 5,     /* The call would have corrupted it, and changed nothing. */
  CALRT_PLUGIN_FAILED = 6,      /* A job failed, and those behind it. The device still works. */
  CALRT_PLUGIN_TIMEOUT = 7,     /* It did not answer in time, and needs a reset. */
  CALRT_PLUGIN_LOST = 8         /* It is gone, and needs a reset. */
};

/* Where a call that fails says why, in UTF-8. It is empty to begin with. */
typedef struct calrt_plugin_error {
  char message[1024];
} calrt_plugin_error;

/* Bits of a device's capabilities. Strided reads and copies follow from the functions it has. */
enum {
  CALRT_PLUGIN_HARDWARE = 1,     /* Jobs run on a real NPU. */
  CALRT_PLUGIN_KEEPS_KV = 2,     /* KV rows last from job to job. */
  CALRT_PLUGIN_KEEPS_WEIGHTS = 4 /* attach may find weights from an earlier user. */
};

enum { CALRT_PLUGIN_PING = 0, CALRT_PLUGIN_PONG = 1, CALRT_PLUGIN_NO_SLOT = 2 };
enum { CALRT_PLUGIN_IMAGE = 0, CALRT_PLUGIN_STREAM = 1, CALRT_PLUGIN_PRELOAD_STREAM = 2 };
enum { CALRT_PLUGIN_PREFILL = 0, CALRT_PLUGIN_DECODE = 1, CALRT_PLUGIN_BOTH_PHASES = 2 };

/* In place of the index of a tensor that a graph does not have. */
#define CALRT_PLUGIN_NO_TENSOR UINT32_MAX

typedef struct calrt_plugin_option {
  const char* name;
  const char* value;
} calrt_plugin_option;

/* Chiplet n is bit n % 32 of words[n / 32]. */
typedef struct calrt_plugin_chips {
  uint32_t words[3];
} calrt_plugin_chips;

typedef struct calrt_plugin_address {
  uint32_t chip;
  uint64_t address;
} calrt_plugin_address;

typedef struct calrt_plugin_range {
  uint64_t address;
  uint64_t size;
  calrt_plugin_chips chips;
} calrt_plugin_range;

typedef struct calrt_plugin_package {
  size_t struct_size;
  const char* path;        /* Absolute, on the host that runs the runtime. */
  const char* fingerprint; /* Changes whenever the package does. Empty matches nothing. */
  calrt_plugin_chips chips;
  const calrt_plugin_range* reservations;
  size_t reservation_count;
  const calrt_plugin_range* weights;
  size_t weight_count;
} calrt_plugin_package;

typedef struct calrt_plugin_tensor {
  const char* name;
  const char* type;      /* As the manifest spells it. */
  uint32_t element_size; /* 0 for an unknown type. */
  const uint64_t* shape;
  size_t rank;
  uint64_t addresses[2]; /* By slot, on the graph's tensor_chip. */
  uint64_t byte_size;
} calrt_plugin_tensor;

typedef struct calrt_plugin_csr {
  const char* name;
  uint64_t offset;
} calrt_plugin_csr;

typedef struct calrt_plugin_csr_value {
  uint64_t offset;
  uint32_t value;
} calrt_plugin_csr_value;

/* An image or a command stream. */
typedef struct calrt_plugin_program {
  uint32_t kind;
  uint32_t slot;
  const char* file;
  const char* location;
  calrt_plugin_chips chips;
  const void* bytes;
  size_t size;
} calrt_plugin_program;

/* The offsets of one KV row's registers. */
typedef struct calrt_plugin_row {
  uint64_t new_tokens;   /* Its tokens in this job; 0 if it is idle. */
  uint64_t total_tokens; /* Its length after this job. */
} calrt_plugin_row;

/* LanguageContract and LogitsLayout. A driver that only runs the images needs none of it. */
typedef struct calrt_plugin_language {
  size_t struct_size;
  uint32_t phase;
  uint32_t tokens_input;
  uint32_t positions_input;
  uint32_t temperature_input; /* These three may be CALRT_PLUGIN_NO_TENSOR. */
  uint32_t token_output;
  uint32_t logits_output;
  uint32_t logit_size; /* 2 for bf16, 4 for f32. */
  uint32_t tiled;
  uint32_t row_per_token;
  uint32_t vocabulary;
  uint32_t logits_width;
  uint32_t logits_rows;
  uint32_t logits_rows_per_sequence;
  uint32_t max_tokens;
  uint32_t context_length;
  uint32_t rewindable;
  const calrt_plugin_row* rows;
  size_t row_count;
} calrt_plugin_language;

typedef struct calrt_plugin_graph {
  size_t struct_size;
  const char* name;
  calrt_plugin_chips chips;
  uint32_t tensor_chip;
  const calrt_plugin_tensor* inputs;
  size_t input_count;
  const calrt_plugin_tensor* outputs;
  size_t output_count;
  const calrt_plugin_csr* csrs;
  size_t csr_count;
  const calrt_plugin_program* programs;
  size_t program_count;
  const calrt_plugin_language* language; /* Null unless it runs as a language model. */
} calrt_plugin_graph;

/* The plugin defines this. */
typedef struct calrt_plugin_device calrt_plugin_device;

/* CALRT numbers graphs from 0 and jobs from 1 after each attach, and passes only numbers that a
 * successful load or submit has had. Every function is required but the last two. */
typedef struct calrt_plugin {
  size_t struct_size;
  uint32_t abi_version; /* These two stay first in every version. */
  const char* name;

  /* `options` are those of the URI, without `path`. Refuse one that you do not know. */
  calrt_plugin_status (*open)(const calrt_plugin_option* options, size_t option_count,
                              calrt_plugin_device** device, uint32_t* capabilities,
                              calrt_plugin_error* error);
  /* Called once for each open that succeeded, possibly with jobs in flight. */
  void (*close)(calrt_plugin_device* device);

  /* Set `*weights_in_place`, which starts as 0, if the weights need no writing. */
  calrt_plugin_status (*attach)(calrt_plugin_device* device, const calrt_plugin_package* package,
                                uint32_t* weights_in_place, calrt_plugin_error* error);
  calrt_plugin_status (*load)(calrt_plugin_device* device, uint32_t graph,
                              const calrt_plugin_graph* description, calrt_plugin_error* error);
  calrt_plugin_status (*write)(calrt_plugin_device* device, calrt_plugin_address to,
                               const void* bytes, size_t size, calrt_plugin_error* error);
  calrt_plugin_status (*read)(calrt_plugin_device* device, calrt_plugin_address from, void* bytes,
                              size_t size, calrt_plugin_error* error);
  calrt_plugin_status (*submit)(calrt_plugin_device* device, uint64_t job, uint32_t graph,
                                uint32_t slot, const calrt_plugin_csr_value* csrs, size_t csr_count,
                                calrt_plugin_error* error);
  /* Must return by the deadline: CALRT cannot interrupt it. */
  calrt_plugin_status (*wait)(calrt_plugin_device* device, uint64_t job, uint64_t timeout_ms,
                              calrt_plugin_error* error);
  calrt_plugin_status (*reset_row)(calrt_plugin_device* device, uint32_t row,
                                   calrt_plugin_error* error);
  calrt_plugin_status (*reset)(calrt_plugin_device* device, calrt_plugin_error* error);

  /* Fills `bytes` with `run` bytes out of every `step`; 0 < run < step. May be null. */
  calrt_plugin_status (*read_strided)(calrt_plugin_device* device, calrt_plugin_address from,
                                      void* bytes, size_t size, uint64_t run, uint64_t step,
                                      calrt_plugin_error* error);
  /* May be null. */
  calrt_plugin_status (*copy)(calrt_plugin_device* device, calrt_plugin_address from,
                              calrt_plugin_address to, uint64_t size, calrt_plugin_error* error);
} calrt_plugin;

/* The one symbol that a plugin exports. The table must last as long as the library. */
__attribute__((visibility("default"))) const calrt_plugin* calrt_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
