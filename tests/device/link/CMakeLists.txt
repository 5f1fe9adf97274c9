calrt_add_test_suite(link
  LIBRARIES calrt::device calrt::llm
  PRIVATE_OF device
  PROGRAMS calrt-device calrt-run)
