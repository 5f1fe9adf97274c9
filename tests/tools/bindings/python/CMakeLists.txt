if(NOT TARGET calrt_python)
  return()
endif()

add_test(NAME python
  COMMAND ${Python_EXECUTABLE} -m pytest -p no:cacheprovider -rs ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python PROPERTIES
  TIMEOUT 900
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;CALRT_DEVICE=")
