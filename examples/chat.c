/* Streams a model's answer to one question, through the C API.
 *   cc chat.c $(pkg-config --cflags --libs calrt) -o chat */
#include <calrt/calrt.h>
#include <stdio.h>

static int32_t print_piece(void* out, const calrt_piece* piece) {
  fwrite(piece->text, 1, piece->text_size, out);
  return fflush(out); /* If nobody is reading, this cancels the generation. */
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: chat PACKAGE DEVICE QUESTION\n", stderr);
    return 2;
  }
  const char* device = argv[2];
  const calrt_engine_options options = {sizeof options, .devices = &device, .device_count = 1};
  const calrt_message question = {.role = "user", .content = argv[3]};
  const calrt_request request = {sizeof request, .messages = &question, .message_count = 1};

  calrt_package* package = NULL;
  calrt_engine* engine = NULL;
  calrt_generation* generation = NULL;
  const calrt_result* result = NULL;
  calrt_error* error = calrt_package_open(argv[1], NULL, &package);
  if (!error) error = calrt_engine_open(package, &options, &engine);
  if (!error) error = calrt_engine_submit(engine, &request, &generation);
  if (!error) error = calrt_generation_wait(generation, print_piece, stdout, &result);

  const int failed = error != NULL;
  if (failed) {
    fprintf(stderr, "%s: %s\n", calrt_error_name(error), calrt_error_message(error));
  } else {
    printf("\n[%zu tokens]\n", result->token_count);
  }
  calrt_error_free(error);
  calrt_generation_free(generation);
  calrt_engine_free(engine);
  calrt_package_free(package);
  return failed;
}
