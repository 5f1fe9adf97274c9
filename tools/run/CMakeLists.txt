pkg_check_modules(calrt_libedit REQUIRED IMPORTED_TARGET libedit)
calrt_add_program(run)
calrt_optimise_less(calrt_run)
target_link_libraries(calrt_run PRIVATE PkgConfig::calrt_libedit Threads::Threads)
