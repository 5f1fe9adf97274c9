calrt_add_program(inspect)
