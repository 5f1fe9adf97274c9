# calrt::llm and calrt::device know nothing of each other, so what needs both lies above them.
calrt_add_library(calrt_model model)
target_link_libraries(calrt_model
  PUBLIC calrt::llm calrt::device
  PRIVATE $<BUILD_INTERFACE:calrt_llm_internal> $<BUILD_INTERFACE:calrt_device_internal>)
