# The id is the rule's sys_id, or its name if the name is unique.
import {
  to = servicenow_rate_limit_rule.cmdb_updates
  id = "CMDB sync updates"
}
