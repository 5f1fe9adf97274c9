/* Checks a kernel of one input and one output against a reference, through the C API. The files are
 * raw: frames of the input as the kernel takes them, and as many of the output in float32.
 *   cc check_kernel.c $(pkg-config --cflags --libs calrt) -o check_kernel
 *   ./check_kernel resize dort x.bin expected.f32 0.01 in_x=32x32x16xbf16 out_y=64x64x16xbf16 */
#include <calrt/calrt.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int holds, const char* problem) {
  if (holds) return;
  fprintf(stderr, "%s\n", problem);
  exit(1);
}

static void ok(const calrt_error* error) { require(error == NULL, calrt_error_message(error)); }

/* Whether there was another frame. */
static int read_frame(FILE* file, void* frame, size_t size) {
  const size_t got = fread(frame, 1, size, file);
  require(got == 0 || got == size, "a file ends inside a frame");
  return got != 0;
}

int main(int argc, char** argv) {
  require(argc >= 6, "usage: check_kernel PACKAGE DEVICE INPUT EXPECTED TOLERANCE [NAME=TYPE...]");
  FILE* inputs = fopen(argv[3], "rb");
  FILE* references = fopen(argv[4], "rb");
  const float tolerance = strtof(argv[5], NULL);
  require(inputs && references, "cannot open INPUT or EXPECTED");

  const calrt_package_options types = {sizeof types, .tensors = (const char* const*)argv + 6,
                                       .tensor_count = (size_t)argc - 6};
  const calrt_session_options options = {sizeof options, .device = argv[2]};
  calrt_package* package;
  calrt_session* session;
  ok(calrt_package_open(argv[1], &types, &package));
  ok(calrt_session_open(package, &options, &session));
  const calrt_graph_info* graph = calrt_package_graph(package, 0);
  require(graph && graph->input_count && graph->output_count, "no graph has input and output");

  const size_t x_size = graph->inputs[0]->byte_size;
  const size_t count = graph->outputs[0]->element_count;
  void* x = malloc(x_size);
  float* y = calloc(count, sizeof *y);
  float* expected = calloc(count, sizeof *y);
  require(x && y && expected, "out of memory");
  const calrt_input input = {.data = x, .size = x_size};
  const calrt_output output = {.data = y, .size = count * sizeof *y, .type = CALRT_TYPE_F32};
  const calrt_job job = {sizeof job, .inputs = &input, .input_count = 1};

  size_t frames = 0;
  size_t wrong = 0;
  require(read_frame(inputs, x, x_size), "INPUT is empty");
  ok(calrt_session_submit(session, &job));
  for (int more = 1; more; ++frames) {
    /* The next frame runs while this one is compared. */
    more = read_frame(inputs, x, x_size);
    if (more) ok(calrt_session_submit(session, &job));
    ok(calrt_session_receive(session, &output, 1));
    require(read_frame(references, expected, output.size), "EXPECTED has too few frames");
    for (size_t i = 0; i < count; ++i) {
      /* Written so that a NaN is wrong. */
      wrong += !(y[i] >= expected[i] - tolerance && y[i] <= expected[i] + tolerance);
    }
  }
  require(!read_frame(references, expected, output.size), "EXPECTED has too many frames");

  calrt_timing timing = {sizeof timing};
  ok(calrt_session_timing(session, &timing));
  printf("%s: %zu of %zu values are wrong\n", graph->name, wrong, frames * count);
  printf("the last job took %.3f ms\n", (double)timing.job_ns / 1e6);

  calrt_session_free(session);
  calrt_package_free(package);
  free(x);
  free(y);
  free(expected);
  fclose(inputs);
  fclose(references);
  return wrong == 0 ? 0 : 4;
}
