terraform plan -lock=false -var check=audit
