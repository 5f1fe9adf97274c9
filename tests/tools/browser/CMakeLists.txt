set(python ${PROJECT_SOURCE_DIR}/build/venv/bin/python)
if(CALRT_BUILD_TOOLS AND EXISTS ${python})
  add_test(NAME browser
    COMMAND ${python} -B -m pytest -p no:cacheprovider -rs ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(browser PROPERTIES
    TIMEOUT 900 ENVIRONMENT "CALRT_PROGRAMS=${PROJECT_BINARY_DIR}/bin;CALRT_DEVICE=")
endif()
