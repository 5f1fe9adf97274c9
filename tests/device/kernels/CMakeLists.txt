calrt_add_test_suite(kernels LIBRARIES calrt_device PkgConfig::calrt_hwy PRIVATE_OF device)
