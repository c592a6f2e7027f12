terraform test -filter=simulated.tftest.hcl
