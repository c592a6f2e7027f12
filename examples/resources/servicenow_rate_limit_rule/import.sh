terraform import servicenow_rate_limit_rule.itil_reads 'Limit incidents by itil'
