blocked = { svc_reporting = 1 } # INC0012345
