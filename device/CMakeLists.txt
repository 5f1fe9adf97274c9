calrt_add_library(calrt_device device)
target_link_libraries(calrt_device
  PUBLIC calrt::calrt
  PRIVATE PkgConfig::calrt_hwy PkgConfig::calrt_xxhash ${CMAKE_DL_LIBS})
