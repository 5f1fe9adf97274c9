#include <pthread.h>

#include "harness/check.h"
#include "text/jinja/template.h"

namespace calrt::test {
namespace {

std::string render_alone(const std::string& source, std::int64_t max_steps = jinja::kMaxSteps) {
  return jinja::Template(source, "t.jinja").render([] { return jinja::Dict(); }, max_steps).text;
}

std::string repeated(std::string_view part, std::size_t times) {
  std::string text;
  while (times-- > 0) text += part;
  return text;
}

void on_small_stack(std::function<void()> work) {
  // A quarter of a thread's usual stack. Under AddressSanitizer, 1 MiB is too little.
  constexpr std::size_t kStackBytes = std::size_t{2} << 20;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kStackBytes);
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(::pthread_create(&thread, &attributes, run, &work) == 0);
  ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&attributes);
}

TEST_CASE("an error names the template, the line and the cause") {
  CHECK_ERROR(render_alone("a\n{% include 'x' %}"), Unsupported, "t.jinja, line 2", "include");
  CHECK_ERROR(render_alone("\n\n{{ 1 | wordwrap }}"), Unsupported, "line 3", "wordwrap");
  CHECK_ERROR(render_alone("{{ 1 is escaped }}"), Unsupported, "line 1", "escaped");
  CHECK_ERROR(render_alone("{{ 'a'.zfill(2) }}"), Unsupported, "zfill", "a string");
  CHECK_ERROR(render_alone("{{ '%5s' % 1 }}"), Unsupported, "%5");
  CHECK_ERROR(render_alone("{% for x in y recursive %}{% endfor %}"), Unsupported, "recursive");
  CHECK_ERROR(render_alone("\n{% if 1 %}\n\n{% endfor %}"), BadInput, "line 4", "endif", "line 2");
  CHECK_ERROR(render_alone("{#\n#}{{ 'a\nb' -}}\n\n{{ nobody.name }}"), BadInput, "line 5",
              "nobody");
  CHECK_ERROR(render_alone("\n{{ 1\n\n"), BadInput, "line 2", "never closed");
  CHECK_ERROR(render_alone("\n\xFF"), BadInput, "line 2", "UTF-8");
  CHECK_ERROR(render_alone("\n{{ raise_exception('No \x1B.') }}"), BadInput, "line 2", "No \\");
}

TEST_CASE("no nesting overflows a small stack") {
  on_small_stack([] {
    for (const char* opener : {"(", "[", "not ", "-", "f(", "x[", "1 if 1 else ", "1 is eq("}) {
      CHECK_ERROR(render_alone("{{ " + repeated(opener, 2000) + " }}"), LimitExceeded, "nests");
    }
    for (const char* link : {"+1", "|abs", ".a", " or 1", " if 1"}) {
      CHECK_ERROR(render_alone("{{ 1" + repeated(link, 2000) + " }}"), LimitExceeded, "nests");
    }
    for (const std::string& source : std::initializer_list<std::string>{
             repeated("{% if 1 %}", 2000), "{{ " + repeated("{1:", 2000) + repeated("}", 2002),
             "{% set " + repeated("(", 2000) + " %}",
             "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
             "{% macro m(a=m()) %}{% endmacro %}{{ m() }}",
             "{% macro m() %}{% for x in [1] %}{{ m() }}{% endfor %}{% endmacro %}{{ m() }}",
             "{% macro m() %}{% set y %}{{ m() }}{% endset %}{% endmacro %}{{ m() }}",
             "{{ 'a' | map(" + repeated("'map', ", 600) + "'trim') }}",
             repeated("{% set x = [x] %}", 200)}) {
      CHECK_ERROR(render_alone(source), LimitExceeded, "deep");
    }
    CHECK(render_alone("{% if 0 %}" + repeated("{% elif 0 %}", 2000) + "{% else %}a{% endif %}") ==
          "a");
  });
}

TEST_CASE("every kind of work counts as steps") {
  const std::string values =
      "{% set s = 'x' * 2000 %}{% set t = s ~ '' %}{% set r = range(500) | list %}";
  for (const std::string work :
       {"r | sum",         "r | sort",       "r | join",  "r + r",      "r[::-1]",
        "-1 in r",         "r | tojson",     "s == t",    "s | length", "s[-1]",
        "'y' in s",        "s.strip('x')",   "s.split()", "s | upper",  "s ~ s",
        "s.startswith(t)", "s.splitlines()", "{s: 1}[t]", "s | int",    "range(500)"}) {
    CAPTURE(work);
    const auto times = [&](const std::string& count) {
      return values + "{% for i in range(" + count + ") %}{% set x = " + work + " %}{% endfor %}";
    };
    CHECK(render_alone(times("1"), 30'000).empty());
    CHECK_ERROR(render_alone(times("1000"), 30'000), LimitExceeded, "30000 steps");
  }
}

TEST_CASE("a repetition runs out of steps before it takes memory") {
  for (const std::string part : {"[1]", "(1, 2)", "'x'"}) {
    CHECK_ERROR(render_alone("{{ " + part + " * 2 ** 62 }}", 30'000), LimitExceeded, "30000 steps");
  }
}

TEST_CASE("a value that shares its parts cannot hide its size") {
  const std::string doubled =
      "{% set n = namespace(a=0, b=0) %}{% for i in range(60) %}"
      "{% set n.a = [n.a, n.a] %}{% set n.b = [n.b, n.b] %}{% endfor %}";
  for (const char* use : {"{{ n.a }}", "{{ n.a == n.b }}", "{{ n.a | tojson(indent='') }}"}) {
    CHECK_ERROR(render_alone(doubled + use, 30'000), LimitExceeded, "steps");
  }
}

TEST_CASE("sizes are bounded") {
  const std::string mebibyte = "{% set s = 'x' * 1024 * 1024 %}";
  CHECK_ERROR(render_alone(std::string(jinja::kMaxSourceBytes + 1, ' ')), LimitExceeded, "MiB");
  CHECK_ERROR(render_alone(mebibyte + "{{ (s * 33)[0] }}"), LimitExceeded, "longer than 32");
  CHECK_ERROR(render_alone(mebibyte + repeated("{{ s }}", 33)), LimitExceeded, "longer than 32");
  CHECK_ERROR(render_alone(mebibyte + "{{ [" + repeated("s ~ 1, ", 200) + "] | length }}"),
              LimitExceeded, "memory");
  CHECK_ERROR(render_alone("{{ strftime_now('%9999Y') }}"), LimitExceeded, "date");
  CHECK_ERROR(render_alone("{{ strftime_now('é\\x00') }}"), BadInput, "NUL");
  for (const std::string number : {"2 ** 63", "9223372036854775808", "9223372036854775807 + 1",
                                   "(-9223372036854775807 - 1) // -1", "1e30 | int"}) {
    CHECK_ERROR(render_alone("{{ " + number + " }}"), LimitExceeded, "64 bits");
  }
  CHECK(render_alone("{{ '' * 2 ** 62 }}{{ [1, 2][1::9223372036854775807] }}") == "[2]");
}

TEST_CASE("a rendering frees all that it made, cycles too") {
  CHECK(render_alone("{% set n = namespace() %}{% set n.self = [n] %}"
                     "{% macro m() %}a{% endmacro %}{% set n.m = m %}{{ n.self[0].m() }}") == "a");
  // The whole allowance is free again only if nothing is left of that rendering.
  const jinja::Template cyclic(
      "{% set n = namespace() %}{% set n.self = n %}{% macro m() %}{% endmacro %}", "t");
  cyclic.render([] { return jinja::Dict(); });
  CHECK_NOTHROW(jinja::claim_memory(jinja::kMaxMemoryBytes));
  CHECK_ERROR(jinja::claim_memory(1), LimitExceeded, "memory");

  CHECK_ERROR(
      render_alone("{% set n = namespace() %}{% for x in [1] %}{% macro m() %}{% endmacro %}"
                   "{% set n.m = m %}{% endfor %}{{ n.m() }}"),
      Unsupported, "macro");
}

}  // namespace
}  // namespace calrt::test
