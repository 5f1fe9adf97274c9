calrt_add_program(run)
