#include <fmt/format.h>

#include "harness/check.h"
#include "harness/paths.h"
#include "serve/server_options.h"
#include "text/text.h"
#include "tools/serve/serve_program.h"

namespace calrt::test {
namespace {

tools::ServerOptions options_from(std::string_view saved, std::vector<std::string> arguments = {}) {
  const Scratch scratch;
  arguments.insert(arguments.begin(), {"calrt-serve", "--config", scratch.write("c", saved)});
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  tools::CommandLine command("calrt-serve", "", "");
  tools::ServerOptions options;
  options.add_to(command);
  REQUIRE(command.parse(static_cast<int>(argv.size()), argv.data()));
  return options;
}

// Version 1 of the format. Every later release must read this as it stands.
constexpr std::string_view kOptionsOfVersion1 = R"(# A comment
; and another
version = 1

package = /models/my model, new
device = socket:path=/run/a.sock,wait=30   # Commas and equals signs belong to the value.
host=[::1]
	port	=	81
model-name = "Model #2"  # In quotes.
api-key = 'a#b"c'
allow-origin = https://one.example
device = fake
allow-origin = HTTP://two.example:80/
tokenizer = C:\text#1
)";

TEST_CASE("a file gives the same options however it was saved") {
  std::string windows = "\xEF\xBB\xBF";
  std::string wide = "\xFF\xFE";
  for (const char letter : kOptionsOfVersion1) {
    windows += letter == '\n' ? " \r\n" : std::string(1, letter);
    wide += {letter, '\0'};
  }
  for (const std::string_view saved : {kOptionsOfVersion1, trim(kOptionsOfVersion1),
                                       std::string_view(windows), std::string_view(wide)}) {
    const tools::ServerOptions options = options_from(saved);
    CHECK(options.package.folder == "/models/my model, new");
    CHECK(join(options.device_uris, " ") == "socket:path=/run/a.sock,wait=30 fake");
    CHECK(options.host == "[::1]");
    CHECK(options.port == 81);
    CHECK(options.model_name == "Model #2");
    CHECK(options.api_key == "a#b\"c");
    CHECK(join(options.allowed_origins, " ") == "https://one.example http://two.example");
    CHECK(options.tokenizer == "C:\\text#1");
  }
}

TEST_CASE("the command line wins over the file, with all the values of a repeated option") {
  const tools::ServerOptions options =
      options_from(kOptionsOfVersion1, {"other", "--port", "82", "--device", "reference"});
  CHECK(options.package.folder == "other");
  CHECK(options.port == 82);
  CHECK(join(options.device_uris) == "reference");
  CHECK(options.host == "[::1]");
}

TEST_CASE("a mistake in the file is named by its line, and no key is shown") {
  const std::pair<std::string, std::string> cases[] = {
      {"prot = 80", "there is no option 'prot'"},
      {"--port = 80", "less the two dashes"},
      {"config = other", "there is no option 'config'"},
      {"help = true", "there is no option 'help'"},
      {"port = eighty", "--port: expected a whole number"},
      {"verbose = maybe", "verbose: expected true or false"},
      {"verbose = 7", "verbose: expected true or false"},
      {"sesame==", "expected NAME = VALUE"},
      {"host = ::1", "host is given twice"},
      {"verbose", "expected NAME = VALUE"},
      {"[serve]", "no sections"},
      {"api-key =", "give both"},
      {"api-key = \"\"", "give both"},
      {"api-key: sesame==", "expected NAME = VALUE"},
      {"api-key = open sesame", "expected one API key"},
      {"api-key = \"sesame", "in quotes"},
      {R"(api-key = "sesame\n")", "no backslash"},
      {R"(device = "fake", "fake")", "nothing after it"},
      {"model-name = smol ; the name", "a comment after a value with #"},
      {"port\u00A0= 80", "no-break space"},
      {"allow-origin = *", "expected one origin"},
      {"version = 2", "use a later CALRT"}};
  const Scratch scratch;
  for (const auto& [line, message] : cases) {
    const auto file = scratch.write("serve.conf", "host = 127.0.0.1\r\n\r\n" + line + "\r\n");
    const Outcome outcome = run("calrt-serve", {"--config", file});
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, file.string() + ":3: ");
    CHECK_CONTAINS(outcome.err, message);
    CHECK(outcome.err.find("sesame") == std::string::npos);
  }
  CHECK_CONTAINS(run("calrt-serve", {"--config", scratch / "none"}).err, "none: cannot open");
  CHECK_CONTAINS(run("calrt-serve", {"--config", scratch.write("empty", "")}).err, "package = DIR");
  CHECK_CONTAINS(
      run("calrt-serve", {"--config", scratch.write("big", std::string(70'000, '#'))}).err,
      "64 KiB");
  CHECK(run("calrt-serve", {"package", "--api-key", "sesame"}).status == 2);
}

TEST_CASE("a server and a resident device run from files alone") {
  const Scratch scratch;
  const std::string socket = scratch / "npu";
  const Process resident(
      "calrt-device",
      {"serve", "--config",
       scratch.write("device.conf", "device = fake\njson = true\nsocket = " + socket)});
  resident.wait_for_output(R"("device": "fake")");
  const auto file = scratch.write(
      "serve.conf",
      fmt::format("device = socket:path={}\napi-key = sesame\nverbose = false\n", socket));
  const auto status_with = [](const ServeProgram& server, std::string_view key) {
    return Client(server.port)
        .request("GET", "/v1/models", {}, fmt::format("Authorization: Bearer {}\r\n", key))
        .answer()
        .status;
  };
  const auto package = source_path("testdata/small-llm");
  {
    const ServeProgram server(package, {"--config", file});
    CHECK(status_with(server, "other") == 401);
    CHECK(status_with(server, "sesame") == 200);
    CHECK(server.process.err().empty());
  }
  const ServeProgram server(package, {"--config", file, "--device", "fake", "--api-key-file",
                                      scratch.write("key", "other"), "--allow-host", "a, b"});
  CHECK_CONTAINS(server.process.err(), "allow-host 'a, b' matches no host");
  CHECK(status_with(server, "other") == 200);
  CHECK(status_with(server, "sesame") == 401);
  CHECK_CONTAINS(
      run("calrt-serve", {package, "--config", file, "--port", "0", "--trace", file}).err,
      "--config");
}

}  // namespace
}  // namespace calrt::test
