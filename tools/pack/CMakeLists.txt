calrt_add_program(pack)
