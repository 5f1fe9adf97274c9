#include "text/html.h"

#include "harness/check.h"

namespace calrt::test {
namespace {

TEST_CASE("text stays text in a page") {
  CHECK(escape_html("<a b=\"c\" d='é'>&") == "&#60;a b=&#34;c&#34; d=&#39;é&#39;&#62;&#38;");
  CHECK(escape_html("\x1b\xff").find_first_of("\x1b\xff") == std::string::npos);
  const std::string page = html_page("</title><script>", "<p>{}</p>");
  CHECK(page.find("<script") == std::string::npos);
  CHECK_CONTAINS(page, "<p>{}</p>");
  CHECK_CONTAINS(page, "default-src 'none'");
}

}  // namespace
}  // namespace calrt::test
