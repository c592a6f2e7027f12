package simulator

import "fmt"

// BuiltInRuleCount is the number of rules on a new instance. The rules are fictitious; a live instance has about as
// many.
const BuiltInRuleCount = 30

// GuestID is the sys_id of the user guest, which is the same on every instance.
const GuestID = "5136503cc611227c0183e96598c4f706"

func (in *Instance) seed() {
	for name := range in.tables {
		in.AddRow(TablesTable, Row{"name": name})
	}
	in.AddRow("sys_scope", Row{"sys_id": "global", "scope": "global"})
	scope := in.AddRow("sys_scope", Row{"scope": "sn_shipped"})

	in.AddRow(ViewsTable, Row{"name": "incident_sla"})

	in.AddRow(RolesTable, Row{"name": "public"})
	in.AddRow(UsersTable, Row{"sys_id": GuestID, "user_name": "guest", "active": "true"})
	in.AddUser("admin", "admin")
	in.AddUser(ServiceAccount, "rate_limit_admin")
	in.AddUser("itil", "itil")
	in.AddUser("abel.tuter", "itil", "import_admin")
	in.AddUser("import.bot", "import_admin")
	for _, name := range []string{"svc_monitoring", "svc_cmdb_sync", "svc_reporting"} {
		in.AddUser(name)
	}

	in.AddRoute("Attachment API", "GET", "/api/now/attachment/{sys_id}/file")
	in.AddRoute("Attachment API", "POST", "/api/now/attachment/file")
	in.AddRoute("Attachment API", "POST", "/api/now/v1/attachment/file")
	in.AddRoute("Orders", "GET", "/x_acme/orders/{order_id}")
	in.AddRoute("Orders", "POST", "/x_acme/v1/orders")
	for i := range BuiltInRuleCount {
		path := fmt.Sprintf("/sn_shipped/v1/service_%02d/{id}", i)
		name := fmt.Sprintf("Shipped rule %02d", i)
		in.AddRoute("Shipped API", "GET", path)
		in.AddRule(Row{
			"name":           name[:min(len(name), in.options.MaxNameLength)],
			"api":            "Shipped API",
			"version":        "v1",
			"api_resource":   "GET " + path,
			"requests":       "1000",
			"sys_scope":      scope,
			"sys_created_by": "system",
		})
	}
}
