/* CALRT's C API: all that libcalrt.so exports. This header is plain C99 and stands alone.
 *
 * Errors. A function that can fail returns NULL on success, and otherwise a calrt_error for the
 * caller to free. It then sets the pointers that it would have given back to NULL.
 *
 * Arguments. A pointer may be NULL only where that is stated, or beside a count of 0. Text is
 * UTF-8. Nothing that the caller passes is used after the call, a log callback apart. Handles are
 * independent, and may be freed in any order. Freeing NULL does nothing.
 *
 * Structs. One that starts with `struct_size` may gain fields at its end; no other changes. Zero
 * the struct and set `struct_size` to its sizeof, since 0 is every field's default. A library older
 * than the header refuses only the new fields that are not 0. In a struct that the library fills
 * in, read a field only if `struct_size` covers it. */
#ifndef CALRT_CALRT_H
#define CALRT_CALRT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CALRT_API __attribute__((visibility("default")))

/* The library's version, as "MAJOR.MINOR.PATCH". */
CALRT_API const char* calrt_version(void);

/* Frees text that a function gave back. */
CALRT_API void calrt_string_free(char* text);

/* ---- Errors ---- */

/* The values of calrt::ErrorCode. New ones may be added; from 100 on they are the device's. */
enum {
  CALRT_OK = 0,
  CALRT_INVALID_ARGUMENT = 1, /* A call's arguments break its contract. It changed nothing. */
  CALRT_USAGE = 2,            /* A device URI is wrong. */
  CALRT_BAD_PACKAGE = 3,      /* A package is malformed, incomplete or no language model. */
  CALRT_BAD_INPUT = 4,        /* Another file, or a request, is malformed. */
  CALRT_UNSUPPORTED = 5,      /* The input is valid, but uses something that is not implemented. */
  CALRT_LIMIT_EXCEEDED = 6,   /* The input is beyond a stated limit. */
  CALRT_IO = 7,               /* The operating system refused a read or a write. */
  CALRT_CONTEXT_FULL = 8,     /* The tokens do not fit the context. */
  CALRT_NO_FREE_ROW = 9,      /* Every KV row belongs to another sequence. */
  CALRT_SEQUENCE_LOST = 10,   /* A device failure cost the sequence its KV; reset it. */
  CALRT_INVALID_LOGITS = 11,  /* Every logit is NaN or minus infinity. */
  CALRT_INTERNAL = 12,        /* A bug in CALRT, or no memory left. */
  CALRT_QUEUE_FULL = 13,      /* Too many requests wait already; try again later. */

  CALRT_DEVICE_UNAVAILABLE = 100, /* The device cannot be opened. */
  CALRT_DEVICE_BUSY = 101,        /* Another process holds it. */
  CALRT_DEVICE_REFUSED = 102,     /* It rejected a call that would have corrupted it. */
  CALRT_DEVICE_FAILED = 103,      /* A job failed. The device still works. */
  CALRT_DEVICE_TIMEOUT = 104,     /* It did not answer in time, and needs recovering. */
  CALRT_DEVICE_LOST = 105         /* It or its link is gone, and needs recovering. */
};

typedef struct calrt_error calrt_error;

/* For NULL these give CALRT_OK, "ok" and "". The texts last as long as the error. */
CALRT_API int32_t calrt_error_code(const calrt_error* error);
CALRT_API const char* calrt_error_name(const calrt_error* error); /* Such as "bad_package". */
CALRT_API const char* calrt_error_message(const calrt_error* error);
CALRT_API void calrt_error_free(calrt_error* error);

/* ---- Logging ---- */

enum { CALRT_LOG_INFO = 1, CALRT_LOG_WARNING = 2 };

/* Called from any thread, one call at a time. It must not call CALRT. */
typedef void (*calrt_log_callback)(void* user, int32_t level, const char* message);

/* Sends the process's CALRT log to `callback`; NULL, the default, logs nothing. Once this returns,
 * the previous callback is not running and is never called again. */
CALRT_API calrt_error* calrt_set_log_callback(calrt_log_callback callback, void* user);

/* ---- Packages: immutable, for any thread ---- */

typedef struct calrt_package calrt_package;

enum { CALRT_LOGITS_BF16 = 1, CALRT_LOGITS_F32 = 2 };

/* A weight file that lies elsewhere. */
typedef struct calrt_weight_file {
  const char* name; /* As in the manifest, such as "param_blk0.bin". */
  const char* path;
} calrt_weight_file;

/* What a package leaves unsaid, or does not hold. These win over its calrt.json. */
typedef struct calrt_package_options {
  size_t struct_size;
  uint32_t vocabulary_size;
  uint32_t logits_type; /* CALRT_LOGITS_... */
  /* What tensors really hold, each as calrt-run's --tensor takes it: "in_x=32x32x16xbf16". */
  const char* const* tensors;
  size_t tensor_count;
  const calrt_weight_file* weight_files;
  size_t weight_file_count;
} calrt_package_options;

/* Reads a package's manifests. `options` may be NULL. */
CALRT_API calrt_error* calrt_package_open(const char* folder, const calrt_package_options* options,
                                          calrt_package** package);
CALRT_API void calrt_package_free(calrt_package* package);

/* Checks the package, and gives the document of `calrt-inspect --json`, whatever it finds. */
CALRT_API calrt_error* calrt_package_inspect(const calrt_package* package, char** json);

/* The types of elements. No tensor is F64, but a caller's buffer may be. */
enum {
  CALRT_TYPE_BF16 = 1,
  CALRT_TYPE_F16 = 2,
  CALRT_TYPE_F32 = 3,
  CALRT_TYPE_F64 = 4,
  CALRT_TYPE_I8 = 5,
  CALRT_TYPE_U8 = 6,
  CALRT_TYPE_I16 = 7,
  CALRT_TYPE_U16 = 8,
  CALRT_TYPE_I32 = 9,
  CALRT_TYPE_U32 = 10,
  CALRT_TYPE_I64 = 11,
  CALRT_TYPE_U64 = 12
};

/* What a tensor really holds: as the options say, or else calrt.json, or else the manifest. One of
 * an unknown type is bytes. */
typedef struct calrt_tensor_info {
  size_t struct_size;
  const char* name;
  const uint64_t* shape;
  uint32_t rank;
  uint32_t type; /* CALRT_TYPE_... */
  uint64_t element_count;
  uint64_t byte_size; /* Of those elements. */
} calrt_tensor_info;

/* In the manifest's order. An output is followed by the results declared in it, as OUTPUT.LABEL. */
typedef struct calrt_graph_info {
  size_t struct_size;
  const char* name;
  const calrt_tensor_info* const* inputs;
  size_t input_count;
  const calrt_tensor_info* const* outputs;
  size_t output_count;
  const char* const* csrs; /* The names of its control registers. */
  size_t csr_count;
} calrt_graph_info;

/* The graphs in name order, from 0. Valid as long as the package; NULL past the last, or for NULL.
 */
CALRT_API const calrt_graph_info* calrt_package_graph(const calrt_package* package, size_t index);

/* ---- What engines, executors and sessions share ---- */

typedef uint32_t calrt_token;

/* How weights get from their files to the device. */
enum { CALRT_PARAMETERS_STREAM = 0, CALRT_PARAMETERS_MMAP = 1, CALRT_PARAMETERS_PRELOAD = 2 };

/* Stands for a count of none in the fields that name it, where 0 would ask for the default. */
#define CALRT_NONE UINT32_MAX

/* A deployed model's sizes. */
typedef struct calrt_model_info {
  size_t struct_size;
  uint32_t vocabulary_size;
  uint32_t context_length;
  uint32_t kv_rows;       /* Of all the devices together. */
  uint32_t prefill_chunk; /* The most prompt tokens in one job. */
} calrt_model_info;

/* ---- Engines: requests from any thread, on one or more devices ---- */

typedef struct calrt_engine calrt_engine;

typedef struct calrt_engine_options {
  size_t struct_size;
  /* URIs, such as "usb". Without any: "reference" for a package from calrt-pack, and otherwise an
   * attached device. */
  const char* const* devices;
  size_t device_count;
  const char* tokenizer_folder; /* Its files win over the package's. */
  uint32_t job_timeout_ms;      /* 60 seconds by default. */
  uint32_t parameter_mode;      /* CALRT_PARAMETERS_... */
  uint32_t max_queued;          /* Requests that may wait for a KV row: 256, or CALRT_NONE. */
  uint32_t retries;             /* Faults in a row that a request outlives: 3, or CALRT_NONE. */
  uint32_t speculate;           /* The most tokens to draft for one job. */
  uint32_t no_warm_ahead;       /* Not 0: an idle device does not prefill a chat's next prompt. */
} calrt_engine_options;

/* Opens the devices and deploys the package on each. `options` may be NULL. */
CALRT_API calrt_error* calrt_engine_open(const calrt_package* package,
                                         const calrt_engine_options* options,
                                         calrt_engine** engine);

/* Cancels every generation, and waits for the jobs in flight. No other call may be using `engine`,
 * but calls on its generations may go on. */
CALRT_API void calrt_engine_free(calrt_engine* engine);

/* Valid as long as the engine; NULL for NULL. */
CALRT_API const calrt_model_info* calrt_engine_info(const calrt_engine* engine);

/* A JSON object: ready, queued, running, the totals of requests and tokens, and devices. It does
 * not wait for any device. */
CALRT_API calrt_error* calrt_engine_status(const calrt_engine* engine, char** json);

typedef struct calrt_tool_call {
  const char* id; /* May be NULL. */
  const char* name;
  const char* arguments; /* JSON text. */
} calrt_tool_call;

/* One turn of a chat. All but `role` may be NULL. */
typedef struct calrt_message {
  const char* role;
  const char* content;
  const char* name;
  const char* reasoning_content;
  const char* tool_call_id;
  const calrt_tool_call* tool_calls;
  size_t tool_call_count;
} calrt_message;

typedef struct calrt_logit_bias {
  calrt_token token;
  float bias; /* Minus infinity rules the token out. */
} calrt_logit_bias;

/* As calrt::SamplingOptions. A field that is 0 has no effect, so all zeros is greedy. */
typedef struct calrt_sampling {
  size_t struct_size;
  float temperature;
  uint32_t top_k;
  float top_p;
  float min_p;
  float repetition_penalty;
  float presence_penalty;
  float frequency_penalty;
  uint32_t has_seed; /* Without a seed, each generation draws its own. */
  uint64_t seed;
  const calrt_logit_bias* logit_bias;
  size_t logit_bias_count;
} calrt_sampling;

/* Fills in the model's own sampling, from its generation_config.json, for the caller to adjust.
 * Set `sampling->struct_size` first. */
CALRT_API calrt_error* calrt_engine_default_sampling(const calrt_engine* engine,
                                                     calrt_sampling* sampling);

typedef struct calrt_request {
  size_t struct_size;

  /* The prompt is exactly one of these three: ids, raw text, or a chat for the model's template. */
  const calrt_token* tokens;
  size_t token_count;
  const char* text;
  const calrt_message* messages;
  size_t message_count;

  const char* tools;              /* For a chat: a JSON array of tool definitions. */
  const char* template_variables; /* For a chat: a JSON object. */
  const calrt_sampling* sampling; /* NULL for the model's own. */
  const char* const* stop;        /* The text ends just before the first of these to appear. */
  size_t stop_count;
  const calrt_token* end_ids; /* Unless NULL, these replace the model's, even with a count of 0. */
  size_t end_id_count;
  uint32_t max_new_tokens; /* 0 or CALRT_NONE: no limit but the context. */
  uint32_t logprobs;       /* Asks for log-probabilities: this many alternatives, or CALRT_NONE. */

  /* A JSON object with more of an OpenAI request's fields, as calrt-serve takes them: tool_choice,
   * parallel_tool_calls, reasoning_effort, thinking_budget, continue_final_message, and so on. An
   * unknown one is CALRT_UNSUPPORTED. Where a field above says the same thing, that one wins. */
  const char* options;

  /* At most one of these three: what the answer must be, if it ends with CALRT_FINISH_STOP. */
  const char*
      json_schema; /* "{}" is any JSON. With "strict": true in `options`, all of it holds. */
  const char* regex;
  const char* grammar; /* EBNF, with a rule named `root`. */
} calrt_request;

/* One request, from its submission to its result. */
typedef struct calrt_generation calrt_generation;

/* Starts a generation, and does not wait for it. A request that cannot be served fails here. */
CALRT_API calrt_error* calrt_engine_submit(calrt_engine* engine, const calrt_request* request,
                                           calrt_generation** generation);

typedef struct calrt_logprob {
  calrt_token token;
  float logprob; /* A natural logarithm, before bias, penalties and temperature. */
} calrt_logprob;

/* A streamed part of a result. The pieces' tokens and texts join to exactly the result's. */
typedef struct calrt_piece {
  size_t struct_size;
  /* Whole UTF-8, with a NUL after it. It lags behind the tokens inside a character or a possible
   * stop string, and is empty without a tokenizer. */
  const char* text;
  size_t text_size;
  uint32_t has_token; /* 0 in a last piece that only releases text. */
  calrt_token token;
  /* If they were asked for: that of `token`, then the likeliest tokens, best first. */
  const calrt_logprob* logprobs;
  size_t logprob_count;
  /* What the result's message gains, with each call whole. It lags behind `text` inside a possible
   * tag or call. */
  calrt_message message;
  size_t content_size;
  size_t reasoning_size;
} calrt_piece;

/* `piece` is valid during the call. Any answer but 0 cancels the generation and ends the calls. */
typedef int32_t (*calrt_piece_callback)(void* user, const calrt_piece* piece);

enum { CALRT_FINISH_STOP = 1, CALRT_FINISH_LENGTH = 2, CALRT_FINISH_CANCELLED = 3 };

typedef struct calrt_result {
  size_t struct_size;
  const calrt_token* tokens; /* Without the end id. */
  size_t token_count;
  const char* text;
  size_t text_size;
  uint32_t finish_reason; /* CALRT_FINISH_... */
  uint32_t prompt_tokens;
  uint32_t cached_tokens; /* Those of the prompt that were in the KV already. */
  uint32_t retries;       /* After device faults. */
  uint64_t time_to_first_token_ns;
  uint64_t decode_time_ns; /* From the first token to the last. */
  /* The parts of `text`, as the assistant's turn for the next request. `content` and
   * `reasoning_content` are never NULL. `stop` searches the thought too, which then stays in
   * `content`, unless there is a constraint or `options` has "reasoning_format": "separate". */
  calrt_message message;
  size_t content_size;
  size_t reasoning_size;
  size_t reasoning_tokens; /* Those of `tokens` up to the end of the thought. */
} calrt_result;

/* Passes each unread piece to `on_piece`, on the calling thread, until the generation ends. The
 * engine never waits for it. Gives the generation's error, or its result, which is valid as long as
 * the generation. `on_piece` and `result` may be NULL. One thread at a time may wait or poll. */
CALRT_API calrt_error* calrt_generation_wait(calrt_generation* generation,
                                             calrt_piece_callback on_piece, void* user,
                                             const calrt_result** result);

/* The same for the pieces that are ready now. It needs `result`, and gives NULL there if the
 * generation goes on. */
CALRT_API calrt_error* calrt_generation_poll(calrt_generation* generation,
                                             calrt_piece_callback on_piece, void* user,
                                             const calrt_result** result);

/* The same, for the pieces that come within `timeout_ms`. Running out of time is no error, and
 * cancels nothing: `result` is then NULL. A timeout of 0 is a poll. */
CALRT_API calrt_error* calrt_generation_wait_for(calrt_generation* generation, uint32_t timeout_ms,
                                                 calrt_piece_callback on_piece, void* user,
                                                 const calrt_result** result);

/* Ends a generation that is still going as CALRT_FINISH_CANCELLED: at once if it is queued, and
 * otherwise within two jobs. Any thread may call this, while another waits. NULL does nothing. */
CALRT_API void calrt_generation_cancel(calrt_generation* generation);

/* Cancels it too. No other call may be using `generation`. */
CALRT_API void calrt_generation_free(calrt_generation* generation);

/* ---- Tokenizers: a model's text side, with no device; immutable, for any thread ---- */

typedef struct calrt_tokenizer calrt_tokenizer;

/* Reads a language model's tokenizer and chat template. Files in `folder`, which may be NULL, win
 * over the package's. */
CALRT_API calrt_error* calrt_tokenizer_open(const calrt_package* package, const char* folder,
                                            calrt_tokenizer** tokenizer);
CALRT_API void calrt_tokenizer_free(calrt_tokenizer* tokenizer);

/* Frees tokens that a function gave back. */
CALRT_API void calrt_tokens_free(calrt_token* tokens);

/* Flags, for `|`. */
enum {
  CALRT_ENCODE_ADD_NOTHING = 1, /* No BOS, nor any other token that the text does not spell. */
  CALRT_ENCODE_PLAIN_TEXT = 2   /* A special token's spelling is text like any other. */
};
enum { CALRT_DECODE_SKIP_SPECIAL = 1 };

/* With no flags, gives the tokens that a request for this text runs. */
CALRT_API calrt_error* calrt_tokenizer_encode(const calrt_tokenizer* tokenizer, const char* text,
                                              size_t text_size, uint32_t flags,
                                              calrt_token** tokens, size_t* token_count);

/* U+FFFD stands for bytes that are not UTF-8. The text has a NUL after it, and may have one inside.
 * `text_size` may be NULL. */
CALRT_API calrt_error* calrt_tokenizer_decode(const calrt_tokenizer* tokenizer,
                                              const calrt_token* tokens, size_t token_count,
                                              uint32_t flags, char** text, size_t* text_size);

/* What the chat template makes of a request's messages, tools and options, before any history is
 * truncated. `text_size` may be NULL. */
CALRT_API calrt_error* calrt_tokenizer_render(const calrt_tokenizer* tokenizer,
                                              const calrt_request* request, char** text,
                                              size_t* text_size);

/* The tokens that an engine would run for a request, even if they do not fit the context. For a
 * chat, use this and do not encode its rendering: here no message can spell a special token. */
CALRT_API calrt_error* calrt_tokenizer_prompt(const calrt_tokenizer* tokenizer,
                                              const calrt_request* request, calrt_token** tokens,
                                              size_t* token_count);

/* ---- Executors: tokens in, logits out, for one thread at a time ----
 *
 * The caller names each sequence with a number. A sequence takes a KV row with its first tokens,
 * and keeps it until it is reset. A call that is rejected changes nothing. */

typedef struct calrt_executor calrt_executor;

/* As in calrt_engine_options. */
typedef struct calrt_executor_options {
  size_t struct_size;
  const char* device;
  uint32_t job_timeout_ms;
  uint32_t parameter_mode;
} calrt_executor_options;

/* Opens the device and deploys the package. `options` may be NULL. */
CALRT_API calrt_error* calrt_executor_open(const calrt_package* package,
                                           const calrt_executor_options* options,
                                           calrt_executor** executor);
CALRT_API void calrt_executor_free(calrt_executor* executor);

/* Valid as long as the executor; NULL for NULL. */
CALRT_API const calrt_model_info* calrt_executor_info(const calrt_executor* executor);

/* A JSON object: ready, reason, device, plan, sequences with their lengths, and more. */
CALRT_API calrt_error* calrt_executor_status(const calrt_executor* executor, char** json);

/* Appends any number of tokens to a sequence, and writes the logits that follow the last.
 * `logit_count`, the room in `logits`, must be at least the vocabulary's size. */
CALRT_API calrt_error* calrt_executor_forward(calrt_executor* executor, uint64_t sequence,
                                              const calrt_token* tokens, size_t token_count,
                                              float* logits, size_t logit_count);

/* Appends tokens[i] to sequences[i], all in one job, and writes a row of logits for each. Row i
 * starts at i times the vocabulary's size. */
CALRT_API calrt_error* calrt_executor_decode(calrt_executor* executor, const uint64_t* sequences,
                                             const calrt_token* tokens, size_t count, float* logits,
                                             size_t logit_count);

/* Forgets all but a sequence's first `length` tokens. CALRT_UNSUPPORTED if the package's KV cannot
 * be rewound, unless `length` is 0 or the whole length. */
CALRT_API calrt_error* calrt_executor_rewind(calrt_executor* executor, uint64_t sequence,
                                             uint32_t length);

/* Frees a sequence's KV row, if it has one. A lost sequence can then start again. */
CALRT_API calrt_error* calrt_executor_reset(calrt_executor* executor, uint64_t sequence);

/* Resets or reopens the device and deploys again. Every sequence is then lost. */
CALRT_API calrt_error* calrt_executor_recover(calrt_executor* executor);

/* ---- Sessions: jobs on any graph, for one thread at a time ----
 *
 * A call that is rejected changes nothing. A device fault that outlasts the retries costs every job
 * that has not been received; the next job recovers the device. */

typedef struct calrt_session calrt_session;

/* As in calrt_engine_options. */
typedef struct calrt_session_options {
  size_t struct_size;
  const char* device;
  uint32_t job_timeout_ms;
  uint32_t parameter_mode;
  uint32_t retries;  /* Of each job. */
  uint32_t reserved; /* Must be 0. */
} calrt_session_options;

/* Opens the device and deploys the package. `options` may be NULL. */
CALRT_API calrt_error* calrt_session_open(const calrt_package* package,
                                          const calrt_session_options* options,
                                          calrt_session** session);

/* Drops the jobs that have not been received. */
CALRT_API void calrt_session_free(calrt_session* session);

/* A tensor's elements in row-major order, at any alignment. `name` may be NULL where the graph has
 * one tensor to choose from. `type` is 0 for the tensor's own, or a CALRT_TYPE_ to convert: a float
 * is rounded to nearest, and an integer, on either side, must keep its value (CALRT_BAD_INPUT). */
typedef struct calrt_input {
  const char* name;
  const void* data;
  size_t size; /* In bytes: exactly what the elements take. */
  uint32_t type;
} calrt_input;

typedef struct calrt_output {
  const char* name;
  void* data;
  size_t size; /* In bytes: at least what the elements take. */
  uint32_t type;
} calrt_output;

typedef struct calrt_csr {
  const char* name;
  uint32_t value;
} calrt_csr;

typedef struct calrt_job {
  size_t struct_size;
  const char* graph;         /* May be NULL where the package has one. */
  const calrt_input* inputs; /* All of the graph's, in any order. */
  size_t input_count;
  const calrt_csr* csrs;
  size_t csr_count;
} calrt_job;

/* Runs a job, and fills the buffers of the outputs that the caller wants. No other job may be
 * waiting to be received. */
CALRT_API calrt_error* calrt_session_run(calrt_session* session, const calrt_job* job,
                                         const calrt_output* outputs, size_t output_count);

/* The same in two halves. Jobs are received in order, and two may wait for that, so submitting the
 * next before receiving the last keeps both of the device's slots busy. Submitting waits for the
 * job before, but never for its own. */
CALRT_API calrt_error* calrt_session_submit(calrt_session* session, const calrt_job* job);
CALRT_API calrt_error* calrt_session_receive(calrt_session* session, const calrt_output* outputs,
                                             size_t output_count);

/* By the host's clock. Transfers may overlap another job. */
typedef struct calrt_timing {
  size_t struct_size;
  uint64_t write_ns;
  uint64_t job_ns; /* From the job's start until the host saw it end. */
  uint64_t read_ns;
  uint32_t includes_deployment; /* Not 0: the device, like dort, deploys within each `job_ns`. */
  uint32_t reserved;
} calrt_timing;

/* Fills in the times of the job that was received last. Set `timing->struct_size` first. */
CALRT_API calrt_error* calrt_session_timing(const calrt_session* session, calrt_timing* timing);

#ifdef __cplusplus
}
#endif

#endif
