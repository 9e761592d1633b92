BEGIN TRANSACTION;
CREATE TABLE envoy_account (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	roles TEXT NOT NULL, 
	is_active BOOLEAN NOT NULL, 
	revision INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, email TEXT, oidc_issuer TEXT, oidc_subject TEXT, confirmed_at DATETIME, 
	CONSTRAINT pk_envoy_account PRIMARY KEY (id)
);
INSERT INTO "envoy_account" VALUES('sample','sample','scrypt:32768:8:1$pY2gyOMALkNsP4TB$dee7e1ed81a7abb9fc2d482aa0160b078f9d743cdf9a02f6b1a978ff476d44357378c64712c3f65814728b50e2e2cd1462f171a27510290d90c4897e58d4a369','["admin"]',1,1,'2027-01-02 11:35:04.816940',NULL,NULL,NULL,NULL);
CREATE TABLE envoy_alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT envoy_alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "envoy_alembic_version" VALUES('0011');
CREATE TABLE envoy_assistant (
	owner TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	description TEXT NOT NULL, 
	model TEXT, 
	prompts TEXT NOT NULL, 
	toolset TEXT, 
	openers TEXT NOT NULL, 
	roles TEXT NOT NULL, 
	public BOOLEAN NOT NULL, 
	public_id TEXT NOT NULL, 
	daily_tokens INTEGER, max_steps INTEGER, temperature DOUBLE, reasoning_effort TEXT, tool_choice TEXT, 
	CONSTRAINT pk_envoy_assistant PRIMARY KEY (owner, "key"), 
	CONSTRAINT uq_envoy_assistant_public_id UNIQUE (public_id)
);
INSERT INTO "envoy_assistant" VALUES('north','helper','helper','',NULL,'["tone"]','desk','["Hello"]','[]',0,'S58cO2wdL2XounIAFgjgDA',200000,NULL,NULL,NULL,NULL);
CREATE TABLE "envoy_attachment" (
	id TEXT NOT NULL, 
	chat_id TEXT, 
	message_id INTEGER, 
	call_id TEXT, 
	position INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	text BLOB, left_out TEXT, 
	CONSTRAINT pk_envoy_attachment PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_attachment_message_id FOREIGN KEY(message_id) REFERENCES envoy_message (id), 
	CONSTRAINT fk_envoy_attachment_call_id FOREIGN KEY(call_id) REFERENCES envoy_call (id), 
	CONSTRAINT fk_envoy_attachment_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id)
);
INSERT INTO "envoy_attachment" VALUES('2491b537e5c64b10a6667235d6200101','54d7fcfe36344ebb82928ff2202d139b',1,NULL,0,'note.txt','text/plain',7,X'4772C3BCC39F65',NULL,NULL);
CREATE TABLE envoy_automation (
	owner TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	assistant TEXT NOT NULL, 
	message TEXT NOT NULL, 
	schedule TEXT, 
	timezone TEXT NOT NULL, 
	share TEXT NOT NULL, 
	paused BOOLEAN NOT NULL, 
	user_id TEXT, 
	user_name TEXT, 
	next_at DATETIME, 
	failures INTEGER NOT NULL, 
	paused_reason TEXT, is_pause_untold BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_automation PRIMARY KEY (owner, "key")
);
INSERT INTO "envoy_automation" VALUES('north','daily','helper','Go.',NULL,'UTC','[]',1,'admin','admin',NULL,0,NULL,0);
CREATE TABLE envoy_budget (
	owner TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	user_name TEXT, 
	daily_usd DOUBLE, 
	monthly_usd DOUBLE, 
	daily_tokens INTEGER, 
	monthly_tokens INTEGER, 
	CONSTRAINT pk_envoy_budget PRIMARY KEY (owner, subject)
);
INSERT INTO "envoy_budget" VALUES('north','each',NULL,NULL,NULL,1000000,NULL);
CREATE TABLE "envoy_call" (
	id TEXT NOT NULL, 
	chat_id TEXT, 
	message_id INTEGER, 
	position INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	user_id TEXT, 
	user_name TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	plugin TEXT, 
	access TEXT NOT NULL, 
	asked_arguments TEXT NOT NULL, 
	arguments TEXT, 
	shown_arguments TEXT NOT NULL, 
	arguments_revision INTEGER NOT NULL, 
	summary TEXT, 
	deadline DATETIME, 
	model_text TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	started_at DATETIME, 
	finished_at DATETIME, 
	lease_token TEXT, 
	lease_until DATETIME, 
	deaths INTEGER NOT NULL, 
	direct_id TEXT, 
	copy_of TEXT, 
	serial_key TEXT, 
	notices INTEGER DEFAULT 0 NOT NULL, 
	token_id TEXT, 
	origin TEXT DEFAULT '{}' NOT NULL, 
	trust TEXT DEFAULT '{}' NOT NULL, 
	consent TEXT DEFAULT '{}' NOT NULL, 
	dialogue TEXT DEFAULT '{}' NOT NULL, 
	output TEXT DEFAULT '{}' NOT NULL, 
	followup TEXT DEFAULT '{}' NOT NULL, 
	state TEXT NOT NULL, 
	since DATETIME NOT NULL, 
	due_at DATETIME, grounds TEXT DEFAULT '{}' NOT NULL, undoes TEXT, 
	CONSTRAINT pk_envoy_call PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_call_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id), 
	CONSTRAINT fk_envoy_call_message_id FOREIGN KEY(message_id) REFERENCES envoy_message (id)
);
INSERT INTO "envoy_call" VALUES('4de27094b4034a6ba81e779a1c98b1b3','54d7fcfe36344ebb82928ff2202d139b',2,0,6,'north','agent','agent','lookup','host','read','{"order": 7}','{"order":7}','{"order":7}',1,NULL,NULL,'{"order": 7}','2027-01-02 11:35:06.503000','2027-01-02 11:35:06.529000','2027-01-02 11:35:06.537000',NULL,NULL,0,NULL,NULL,NULL,0,NULL,'{"provider_id":"toolu_74c4ce63b178677357c5"}','{"mark":"an attachment","sources":{"order":{"origin":"person"}},"returns":"untrusted"}','{}','{}','{"result":{"order":7}}','{}','ok','2027-01-02 11:35:06.537000',NULL,'{}',NULL);
INSERT INTO "envoy_call" VALUES('bd614de27d02446bae0e284eeb2e2df8','54d7fcfe36344ebb82928ff2202d139b',3,0,11,'north','agent','agent','refund','host','write','{"amount": 900}','{"amount":"600","note":"none"}','{"amount":"600","note":"none"}',2,NULL,NULL,'{"refunded": "600"}','2027-01-02 11:35:06.565000','2027-01-02 11:35:06.645000','2027-01-02 11:35:06.659000',NULL,NULL,0,NULL,NULL,NULL,0,NULL,'{"provider_id":"toolu_a1dc0fc9fe38b4abccf0","is_edited":true}','{"mark":"an attachment","sources":{"amount":{"origin":"person"},"note":{"origin":"model"}},"is_steered":true}','{"demands":[{"reason":"More than $500","approver":"finance"},{"reason":"The model has read outsiders'' text, in an attachment, which may have steered this call.","rule":"untrusted"}]}','{}','{"result":{"refunded":"600"}}','{}','ok','2027-01-02 11:35:06.659000',NULL,'{"totals":["0 of 5,000 today","0 of 10 calls in the last hour"]}',NULL);
INSERT INTO "envoy_call" VALUES('28576ecce32b4ae39701bee65c1d764e','54d7fcfe36344ebb82928ff2202d139b',3,1,8,'north','agent','agent','nothing',NULL,'write','{}',NULL,'{}',1,NULL,NULL,'{"error": "There is no tool named ''nothing''.", "type": "unknown_tool"}','2027-01-02 11:35:06.565000',NULL,'2027-01-02 11:35:06.565000',NULL,NULL,0,NULL,NULL,NULL,0,NULL,'{"provider_id":"toolu_193875f0f4eed853535e"}','{"sources":{}}','{}','{}','{"result":{"error":"There is no tool named ''nothing''.","type":"unknown_tool"}}','{}','failed','2027-01-02 11:35:06.565000',NULL,'{}',NULL);
INSERT INTO "envoy_call" VALUES('175d1e7e996142e29f2974b6c5bb1338','54d7fcfe36344ebb82928ff2202d139b',6,0,16,'north','agent','agent','refund','host','write','{"amount": 90}','{"amount":"90","note":"none"}','{"amount":"90","note":"none"}',1,NULL,NULL,'','2027-01-02 11:35:06.728000',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'{"provider_id":"toolu_d2850c02c8c14da41790"}','{"mark":"an attachment","sources":{"amount":{"origin":"person"},"note":{"origin":"model"}}}','{"demands":[{"reason":"This tool asks before it runs."},{"reason":"The model has read outsiders'' text, in an attachment, which may have steered this call.","rule":"untrusted"}]}','{}','{}','{}','confirmation','2027-01-02 11:35:06.728000','2027-01-02 11:35:36.728000','{"totals":["600 of 5,000 today","1 of 10 calls in the last hour"]}',NULL);
INSERT INTO "envoy_call" VALUES('fb20863996f640ef908b802644e9dea2',NULL,NULL,0,2,'north','admin','admin','lookup','host','read','','{"order":8}','{"order":8}',1,NULL,NULL,'{"order": 8}','2027-01-02 11:35:06.810000','2027-01-02 11:35:06.810000','2027-01-02 11:35:06.826000',NULL,NULL,0,'direct-eba4461999654ecb31c248055cb20546',NULL,NULL,0,'baa971bc628842aba66975de88af1afd','{}','{"sources":{},"returns":"untrusted"}','{}','{}','{"result":{"order":8}}','{}','ok','2027-01-02 11:35:06.826000',NULL,'{}',NULL);
CREATE TABLE envoy_case (
	owner TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	assistant TEXT NOT NULL, 
	messages TEXT NOT NULL, 
	results TEXT NOT NULL, 
	expect TEXT NOT NULL, 
	CONSTRAINT pk_envoy_case PRIMARY KEY (owner, "key")
);
INSERT INTO "envoy_case" VALUES('north','small','helper','["Refund $10."]','[]','{"calls": [], "never": [], "says": ["$10"], "never_says": []}');
CREATE TABLE envoy_change (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	owner TEXT, 
	at DATETIME NOT NULL, 
	actor_id TEXT, 
	actor_name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	action TEXT NOT NULL, 
	version INTEGER, 
	"before" TEXT, 
	"after" TEXT
);
INSERT INTO "envoy_change" VALUES(1,'north','2027-01-02 11:35:04.144551','admin','admin','prompt','tone','created',1,NULL,'{"description": "", "archived": false, "body": "Be brief."}');
INSERT INTO "envoy_change" VALUES(2,'north','2027-01-02 11:35:04.185384','admin','admin','prompt','tone','edited',2,'{"description": "", "archived": false, "body": "Be brief."}','{"description": "House style", "archived": false, "body": "Be brief and kind."}');
INSERT INTO "envoy_change" VALUES(3,'north','2027-01-02 11:35:04.203426','admin','admin','toolset','desk','created',NULL,NULL,'{"description": "Orders.", "tools": [], "include": ["test", "basics"], "roles": []}');
INSERT INTO "envoy_change" VALUES(4,'north','2027-01-02 11:35:04.243903','admin','admin','rule','refund','set',NULL,NULL,'{"tools": [], "when": [], "consent": null, "approver": null, "deny": false, "message": "", "watch": false, "roles": ["support"], "untrusted": false, "sends": false}');
INSERT INTO "envoy_change" VALUES(5,'north','2027-01-02 11:35:04.281320','admin','admin','assistant','helper','created',NULL,NULL,'{"name": "helper", "description": "", "model": null, "prompts": ["tone"], "toolset": "desk", "openers": ["Hello"], "roles": [], "max_steps": null, "temperature": null, "reasoning_effort": null, "tool_choice": null, "public": false, "daily_tokens": 200000}');
INSERT INTO "envoy_change" VALUES(6,'north','2027-01-02 11:35:04.306008','admin','admin','caps','each user','changed',NULL,'{"daily_usd": null, "monthly_usd": null, "daily_tokens": null, "monthly_tokens": null, "subject": "each"}','{"daily_usd": null, "monthly_usd": null, "daily_tokens": 1000000, "monthly_tokens": null, "subject": "each"}');
INSERT INTO "envoy_change" VALUES(7,'north','2027-01-02 11:35:04.321827','admin','admin','limit','refund','changed',NULL,'{"calls_per_hour": null}','{"calls_per_hour": 10}');
INSERT INTO "envoy_change" VALUES(8,'north','2027-01-02 11:35:04.384615','admin','admin','settings','','changed',NULL,'{"approval_expiry_minutes": null, "assistants_only": false, "two_people": true, "untrusted_attachments": true, "untrusted_web_search": true, "agents_connect": true, "agent_clients": [], "timezone": "UTC", "chat_retention_days": null, "ledger_retention_days": null}','{"approval_expiry_minutes": null, "assistants_only": true, "two_people": true, "untrusted_attachments": true, "untrusted_web_search": true, "agents_connect": true, "agent_clients": [], "timezone": "UTC", "chat_retention_days": null, "ledger_retention_days": null}');
INSERT INTO "envoy_change" VALUES(9,'north','2027-01-02 11:35:04.414211','admin','admin','rule','lookup','set',NULL,NULL,'{"tools": [], "when": [], "consent": null, "approver": null, "deny": false, "message": "", "watch": false, "roles": [], "untrusted": true, "sends": false}');
INSERT INTO "envoy_change" VALUES(10,'north','2027-01-02 11:35:04.448494','admin','admin','rule','daily','set',NULL,NULL,'{"tools": ["refund"], "when": [{"sum": "args.amount", "per": "person", "period": "day", "op": ">", "value": 5000}], "consent": null, "approver": null, "deny": true, "message": "", "watch": false, "roles": [], "untrusted": false, "sends": false}');
INSERT INTO "envoy_change" VALUES(11,'north','2027-01-02 11:35:04.482359','admin','admin','case','small','created',NULL,NULL,'{"assistant": "helper", "messages": ["Refund $10."], "results": [], "expect": {"calls": [], "never": [], "says": ["$10"], "never_says": []}}');
INSERT INTO "envoy_change" VALUES(12,'north','2027-01-02 11:35:04.500731','admin','admin','automation','daily','created',NULL,NULL,'{"assistant": "helper", "message": "Go.", "schedule": null, "timezone": "UTC", "share": [], "paused": true}');
INSERT INTO "envoy_change" VALUES(13,NULL,'2027-01-02 11:35:04.610565','operator','operator','provider','local','added',NULL,NULL,'{"label": "Local", "base_url": "http://127.0.0.1:1/v1", "protocol": "chat", "key": "stored secret 5cbc3614"}');
INSERT INTO "envoy_change" VALUES(14,'default','2027-01-02 11:35:04.817899',NULL,'An operator','user','sample','created',NULL,NULL,'{"roles": ["admin"]}');
CREATE TABLE "envoy_chat" (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	user_id TEXT, 
	visitor_id TEXT, 
	user_name TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	title TEXT NOT NULL, 
	model TEXT NOT NULL, 
	toolset TEXT, 
	assistant TEXT, 
	prompt_version_ids TEXT NOT NULL, 
	instructions TEXT NOT NULL, 
	read_only BOOLEAN NOT NULL, 
	plugin_state TEXT NOT NULL, 
	state TEXT NOT NULL, 
	stopping BOOLEAN NOT NULL, 
	revision INTEGER NOT NULL, 
	cleared_revision INTEGER NOT NULL, 
	changed_at DATETIME NOT NULL, 
	created_at DATETIME NOT NULL, 
	active_at DATETIME NOT NULL, 
	automation TEXT, 
	"trigger" TEXT, 
	mark TEXT, 
	learnt TEXT, 
	last_deleted_turn INTEGER DEFAULT 0 NOT NULL, 
	trace TEXT, triggered_by TEXT, search_is_off BOOLEAN DEFAULT 0 NOT NULL, steered_plugins TEXT, titled_by TEXT, instructed_by TEXT, meanwhile TEXT, 
	CONSTRAINT pk_envoy_chat PRIMARY KEY (id)
);
INSERT INTO "envoy_chat" VALUES('54d7fcfe36344ebb82928ff2202d139b','north','agent',NULL,'agent','api','Refund order 7.','anthropic:claude-sonnet-5-6','desk','helper','[2]','',0,'{}','waiting',0,18,0,'2027-01-02 11:35:06.791000','2027-01-02 11:35:04.834821','2027-01-02 11:35:06.728000',NULL,NULL,'an attachment',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL);
CREATE TABLE envoy_chore (
	name TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_chore PRIMARY KEY (name)
);
INSERT INTO "envoy_chore" VALUES('retention','2027-01-02 11:36:06.470000');
INSERT INTO "envoy_chore" VALUES('tidy','2027-01-02 11:36:06.476000');
CREATE TABLE envoy_config_revision (
	revision TEXT NOT NULL, 
	CONSTRAINT pk_envoy_config_revision PRIMARY KEY (revision)
);
INSERT INTO "envoy_config_revision" VALUES('561b78f193e34b599cd563eeb3d1ee8e');
CREATE TABLE envoy_credential (
	user_id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	sealed_tokens TEXT, 
	sealed_sign_in TEXT, 
	connected_at DATETIME, 
	refreshing_until DATETIME, 
	CONSTRAINT pk_envoy_credential PRIMARY KEY (user_id, owner, "key")
);
CREATE TABLE envoy_decision (
	id INTEGER NOT NULL, 
	call_id TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	arguments_revision INTEGER NOT NULL, 
	approved BOOLEAN NOT NULL, 
	edited BOOLEAN NOT NULL, 
	reason TEXT NOT NULL, 
	at DATETIME NOT NULL, shown TEXT, grant_id TEXT, 
	CONSTRAINT pk_envoy_decision PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_decision_call_id FOREIGN KEY(call_id) REFERENCES envoy_call (id)
);
INSERT INTO "envoy_decision" VALUES(1,'bd614de27d02446bae0e284eeb2e2df8','treasurer','treasurer','finance',2,1,1,'','2027-01-02 11:35:06.629000','{"reasons":["More than $500","The model has read outsiders'' text, in an attachment, which may have steered this call."],"preview":null,"only_edited":false}',NULL);
CREATE TABLE "envoy_delivery" (
	id INTEGER NOT NULL, 
	webhook_id TEXT, 
	message_id TEXT NOT NULL, 
	type TEXT NOT NULL, 
	payload TEXT, 
	status TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	due_at DATETIME, 
	problem TEXT, 
	created_at DATETIME NOT NULL, 
	recipient TEXT, 
	CONSTRAINT pk_envoy_delivery PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_delivery_webhook_id FOREIGN KEY(webhook_id) REFERENCES envoy_webhook (id) ON DELETE CASCADE
);
CREATE TABLE envoy_direct_caller (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	toolset TEXT NOT NULL, 
	token_id TEXT, 
	via TEXT, 
	mark TEXT, 
	plugin_state TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	changed_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_direct_caller PRIMARY KEY (id)
);
INSERT INTO "envoy_direct_caller" VALUES('direct-eba4461999654ecb31c248055cb20546','north','admin','admin','test',NULL,NULL,NULL,'{}',2,'2027-01-02 11:35:06.826000');
CREATE TABLE envoy_feedback (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	chat_id TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	rating TEXT NOT NULL, 
	note TEXT NOT NULL, 
	model TEXT NOT NULL, 
	prompt_version_ids TEXT NOT NULL, 
	rated TEXT NOT NULL, 
	earlier TEXT NOT NULL, 
	user_id TEXT, 
	assistant TEXT, 
	toolset TEXT, 
	turn INTEGER NOT NULL, 
	reply_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_feedback PRIMARY KEY (id), 
	CONSTRAINT uq_envoy_feedback_chat_id_reply_id UNIQUE (chat_id, reply_id), 
	CONSTRAINT fk_envoy_feedback_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id)
);
INSERT INTO "envoy_feedback" VALUES('c5ee0264bb7b4a88a2b8d9ec1dc1efca','north','54d7fcfe36344ebb82928ff2202d139b','agent','up','','anthropic:claude-sonnet-5-6','[2]','{"messages":[{"turn":1,"role":"user","text":"Refund order 7.","files":["note.txt"]},{"turn":1,"role":"assistant","text":"Looking.","calls":[{"id":"4de27094b4034a6ba81e779a1c98b1b3","tool":"lookup","arguments":{"order":7},"status":"ok","result":{"order":7}}]},{"turn":1,"role":"assistant","calls":[{"id":"bd614de27d02446bae0e284eeb2e2df8","tool":"refund","arguments":{"amount":"600","note":"none"},"status":"ok","result":{"refunded":"600"},"is_edited":true},{"id":"28576ecce32b4ae39701bee65c1d764e","tool":"nothing","arguments":{},"status":"failed","result":{"error":"There is no tool named ''nothing''.","type":"unknown_tool"}}]},{"turn":1,"role":"assistant","text":"Refunded **$600**."}]}','{}','agent','helper','desk',1,2,'2027-01-02 11:35:06.771000');
CREATE TABLE envoy_grant (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	plugin TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	caller_id TEXT, 
	giver_id TEXT NOT NULL, 
	giver_name TEXT NOT NULL, 
	roles TEXT NOT NULL, 
	argument TEXT, 
	calls INTEGER, 
	"each" TEXT, 
	total TEXT, 
	calls_used INTEGER NOT NULL, 
	total_used TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	ends_at DATETIME NOT NULL, 
	ended TEXT, named_by_host BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_grant PRIMARY KEY (id)
);
CREATE TABLE envoy_known_tool (
	name TEXT NOT NULL, 
	server TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	CONSTRAINT pk_envoy_known_tool PRIMARY KEY (name)
);
CREATE TABLE "envoy_ledger" (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at DATETIME NOT NULL, 
	owner TEXT NOT NULL, 
	chat_id TEXT NOT NULL, 
	call_id TEXT NOT NULL, 
	user_id TEXT, 
	user_name TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	arguments TEXT NOT NULL, 
	event TEXT NOT NULL, 
	status TEXT NOT NULL, 
	final BOOLEAN NOT NULL, 
	actor_id TEXT, 
	actor_name TEXT, 
	role TEXT, 
	rule TEXT, 
	reason TEXT, 
	waited_seconds DOUBLE, 
	preview TEXT, 
	grant_id TEXT, 
	voids BOOLEAN DEFAULT 0 NOT NULL, 
	mark TEXT, 
	sources TEXT, 
	via TEXT, 
	request TEXT, 
	grounds TEXT, 
	undoes TEXT
, proof TEXT, assistant TEXT, prompt_version_ids TEXT);
INSERT INTO "envoy_ledger" VALUES(1,'2027-01-02 11:35:06.503000','north','54d7fcfe36344ebb82928ff2202d139b','4de27094b4034a6ba81e779a1c98b1b3','agent','agent','lookup','{"order":7}','requested','queued',0,NULL,NULL,NULL,'permit',NULL,NULL,NULL,NULL,0,'an attachment','{"order":"person"}',NULL,'{"tool":{"name":"lookup","plugin":"host","writes":false},"roles":["support"],"assistant":"helper","has_client":true,"mark":"an attachment"}',NULL,NULL,'c9194e8f2d6e0fc43a0e0c7d.e1657ad91c772832cbd2cd4af5c2f222',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(2,'2027-01-02 11:35:06.529000','north','54d7fcfe36344ebb82928ff2202d139b','4de27094b4034a6ba81e779a1c98b1b3','agent','agent','lookup','{"order":7}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"order":"person"}',NULL,NULL,NULL,NULL,'245369a580a8b9290d625d88.34a0c1b1ab9200ccba6104e1374c1b69',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(3,'2027-01-02 11:35:06.537000','north','54d7fcfe36344ebb82928ff2202d139b','4de27094b4034a6ba81e779a1c98b1b3','agent','agent','lookup','{"order":7}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"order":"person"}',NULL,NULL,NULL,NULL,'293599b8e6c23bd5de0079e8.6a13b62fda923c20a3cd0c16fd7f1ca4',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(4,'2027-01-02 11:35:06.565000','north','54d7fcfe36344ebb82928ff2202d139b','bd614de27d02446bae0e284eeb2e2df8','agent','agent','refund','{"amount":"900","note":"none"}','requested','pending',0,NULL,NULL,'finance','consent, untrusted','More than $500 The model has read outsiders'' text, in an attachment, which may have steered this call.',NULL,NULL,NULL,0,'an attachment','{"amount":"model","note":"model"}',NULL,'{"tool":{"name":"refund","plugin":"host","may_ask":true},"roles":["support"],"assistant":"helper","has_client":true,"mark":"an attachment","demands":[{"reason":"More than $500","approver":"finance"}],"unstaffed":["finance"]}','{"totals":["0 of 5,000 today","0 of 10 calls in the last hour"]}',NULL,'1e5d33f4e6bdff86e5960ad0.3608d07bd3a8ec9fbb630f623ab2e1b5',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(5,'2027-01-02 11:35:06.565000','north','54d7fcfe36344ebb82928ff2202d139b','28576ecce32b4ae39701bee65c1d764e','agent','agent','nothing','{}','settled','failed',1,NULL,NULL,NULL,NULL,'There is no tool named ''nothing''.',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'1b2b78cb86639e03abd7d4dd.eafc81fd0d06265e8af61de4c332b554',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(6,'2027-01-02 11:35:06.629000','north','54d7fcfe36344ebb82928ff2202d139b','bd614de27d02446bae0e284eeb2e2df8','agent','agent','refund','{"amount":"600","note":"none"}','edited','pending',0,'treasurer','treasurer','finance',NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,'{"tool":{"name":"refund","plugin":"host","may_ask":true},"roles":["support"],"assistant":"helper","has_client":true,"mark":"an attachment","demands":[{"reason":"More than $500","approver":"finance"}]}','{"totals":["0 of 5,000 today","0 of 10 calls in the last hour"]}',NULL,'e5c7be2d9c50a92ec6ecdf49.ffb2d0db392158c4bea114825af87685','helper','[2]');
INSERT INTO "envoy_ledger" VALUES(7,'2027-01-02 11:35:06.629000','north','54d7fcfe36344ebb82928ff2202d139b','bd614de27d02446bae0e284eeb2e2df8','agent','agent','refund','{"amount":"600","note":"none"}','approved','queued',0,'treasurer','treasurer','finance',NULL,NULL,0.064,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,NULL,NULL,NULL,'8e652b9c846464e371eb87f7.0dc4fca1bfe69cadbaf4508358e18481',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(8,'2027-01-02 11:35:06.645000','north','54d7fcfe36344ebb82928ff2202d139b','bd614de27d02446bae0e284eeb2e2df8','agent','agent','refund','{"amount":"600","note":"none"}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,NULL,'{"totals":["0 of 5,000 today","0 of 10 calls in the last hour"]}',NULL,'f5c68f4a70f38e7163464383.4eeca89365340f40d23cc15177711106',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(9,'2027-01-02 11:35:06.659000','north','54d7fcfe36344ebb82928ff2202d139b','bd614de27d02446bae0e284eeb2e2df8','agent','agent','refund','{"amount":"600","note":"none"}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,NULL,NULL,NULL,'f2f7baac20d640b20c26f817.356d7a72c84061b48b86f9a8a72a42dd',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(10,'2027-01-02 11:35:06.728000','north','54d7fcfe36344ebb82928ff2202d139b','175d1e7e996142e29f2974b6c5bb1338','agent','agent','refund','{"amount":"90","note":"none"}','requested','pending',0,NULL,NULL,NULL,'consent, untrusted','This tool asks before it runs. The model has read outsiders'' text, in an attachment, which may have steered this call.',NULL,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,'{"tool":{"name":"refund","plugin":"host","may_ask":true},"roles":["support"],"assistant":"helper","has_client":true,"mark":"an attachment","demands":[{"reason":"This tool asks before it runs."}]}','{"totals":["600 of 5,000 today","1 of 10 calls in the last hour"]}',NULL,'622c2752ab4854f3a614cca2.65aa6beea2860367fe95bd51326c2f0b',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(11,'2027-01-02 11:35:06.810000','north','direct-eba4461999654ecb31c248055cb20546','fb20863996f640ef908b802644e9dea2','admin','admin','lookup','{"order":8}','requested','queued',0,NULL,NULL,NULL,'permit',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,'{"tool":{"name":"lookup","plugin":"host","writes":false},"roles":["admin"],"caller":"program"}',NULL,NULL,'4a30315dc9c3a300e9884101.97c8b794421da3eb6434e17030f1f795',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(12,'2027-01-02 11:35:06.810000','north','direct-eba4461999654ecb31c248055cb20546','fb20863996f640ef908b802644e9dea2','admin','admin','lookup','{"order":8}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'3221c986080f421b2eb50a8a.bc01a09ba64bd672ddc5e75729142487',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(13,'2027-01-02 11:35:06.826000','north','direct-eba4461999654ecb31c248055cb20546','fb20863996f640ef908b802644e9dea2','admin','admin','lookup','{"order":8}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'ac846d15ebd9e2fbfa09de0a.fb7eb58f3621521d13c8a2efbdf6abed',NULL,NULL);
CREATE TABLE envoy_ledger_value (
	call_id TEXT NOT NULL, 
	digest INTEGER NOT NULL, 
	CONSTRAINT pk_envoy_ledger_value PRIMARY KEY (call_id, digest)
)
 WITHOUT ROWID

;
INSERT INTO "envoy_ledger_value" VALUES('175d1e7e996142e29f2974b6c5bb1338',-8483270032270115400);
INSERT INTO "envoy_ledger_value" VALUES('fb20863996f640ef908b802644e9dea2',370249940694070034);
INSERT INTO "envoy_ledger_value" VALUES('4de27094b4034a6ba81e779a1c98b1b3',2674187549883509032);
INSERT INTO "envoy_ledger_value" VALUES('bd614de27d02446bae0e284eeb2e2df8',3526829011457433753);
INSERT INTO "envoy_ledger_value" VALUES('175d1e7e996142e29f2974b6c5bb1338',5049193510541700105);
INSERT INTO "envoy_ledger_value" VALUES('bd614de27d02446bae0e284eeb2e2df8',5049193510541700105);
CREATE TABLE envoy_member (
	owner TEXT NOT NULL, 
	user_id TEXT NOT NULL, roles TEXT, 
	CONSTRAINT pk_envoy_member PRIMARY KEY (owner, user_id)
);
INSERT INTO "envoy_member" VALUES('north','admin','["admin"]');
INSERT INTO "envoy_member" VALUES('north','operator','["operator"]');
INSERT INTO "envoy_member" VALUES('north','agent','["support"]');
INSERT INTO "envoy_member" VALUES('north','treasurer','["finance"]');
CREATE TABLE "envoy_message" (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	chat_id TEXT NOT NULL, 
	turn INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	status TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	reasoning TEXT NOT NULL, 
	context TEXT NOT NULL, 
	provider_calls TEXT NOT NULL, 
	opaque TEXT, 
	model TEXT, 
	stop_reason TEXT, 
	activity TEXT, 
	notice TEXT, 
	error TEXT, 
	error_kind TEXT, 
	input_estimate INTEGER NOT NULL, 
	input_tokens INTEGER, 
	output_tokens INTEGER, 
	cached_tokens INTEGER, 
	usage_estimated BOOLEAN NOT NULL, 
	cost DOUBLE, 
	created_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	lease_token TEXT, 
	lease_until DATETIME, 
	deaths INTEGER NOT NULL, 
	lane TEXT, 
	context_kind TEXT, 
	done_before TEXT, 
	is_copy BOOLEAN DEFAULT 0 NOT NULL, 
	vouched_links TEXT, 
	sources TEXT, 
	copied_from TEXT, rating TEXT, 
	CONSTRAINT fk_envoy_message_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id)
);
INSERT INTO "envoy_message" VALUES(1,'54d7fcfe36344ebb82928ff2202d139b',1,0,'user','done',0,1,'Refund order 7.','','','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'2027-01-02 11:35:04.860881',NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_message" VALUES(2,'54d7fcfe36344ebb82928ff2202d139b',1,1,'assistant','done',1,4,'Looking.','The order first.','','[]','{"prefix":"548e32be8eff7bdc3305cd2a303fbb3a3a099488276d6a1f207dfb96e5cd9962","blocks":[{"type":"thinking","thinking":"The order first.","signature":"4a654eca7e09a0708c80e38ab2b89da143aee543109cb16192c46f24c8585fe2"},{"type":"text","text":"Looking."},{"type":"tool_use"}],"paused":false,"searching":false,"origin":"messages anthropic:claude-sonnet-5-6"}','anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2027-01-02 11:35:04.866449','2027-01-02 11:35:06.503000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL);
INSERT INTO "envoy_message" VALUES(3,'54d7fcfe36344ebb82928ff2202d139b',1,2,'assistant','done',1,8,'','','','[]',NULL,'anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2027-01-02 11:35:06.541776','2027-01-02 11:35:06.565000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL);
INSERT INTO "envoy_message" VALUES(4,'54d7fcfe36344ebb82928ff2202d139b',1,3,'assistant','done',1,17,'Refunded **$600**.','','','[]',NULL,'anthropic:claude-sonnet-5-6','stop',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2027-01-02 11:35:06.664444','2027-01-02 11:35:06.683000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL,NULL,'up');
INSERT INTO "envoy_message" VALUES(5,'54d7fcfe36344ebb82928ff2202d139b',2,0,'user','done',0,14,'And $90 more.','','','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'2027-01-02 11:35:06.706139',NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_message" VALUES(6,'54d7fcfe36344ebb82928ff2202d139b',2,1,'assistant','done',1,16,'','','','[]',NULL,'anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2027-01-02 11:35:06.706432','2027-01-02 11:35:06.728000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL);
CREATE TABLE envoy_model (
	provider TEXT NOT NULL, 
	name TEXT NOT NULL, 
	label TEXT NOT NULL, 
	enabled BOOLEAN NOT NULL, 
	is_default BOOLEAN NOT NULL, 
	edited BOOLEAN NOT NULL, 
	tools BOOLEAN NOT NULL, 
	images BOOLEAN NOT NULL, 
	pdfs BOOLEAN NOT NULL, 
	context_window INTEGER, 
	options TEXT NOT NULL, 
	sealed_headers TEXT, 
	revision TEXT NOT NULL, 
	CONSTRAINT pk_envoy_model PRIMARY KEY (provider, name)
);
CREATE TABLE envoy_muted (
	user_id TEXT NOT NULL, 
	CONSTRAINT pk_envoy_muted PRIMARY KEY (user_id)
);
CREATE TABLE envoy_name_choice (
	name TEXT NOT NULL, 
	plugin TEXT NOT NULL, 
	CONSTRAINT pk_envoy_name_choice PRIMARY KEY (name)
);
CREATE TABLE envoy_oauth_client (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	redirect_uris TEXT NOT NULL, 
	source TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	allowed BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_oauth_client PRIMARY KEY (id)
);
CREATE TABLE envoy_oauth_code (
	digest TEXT NOT NULL, 
	client_id TEXT NOT NULL, 
	label TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	toolset TEXT NOT NULL, 
	resource TEXT NOT NULL, 
	redirect_uri TEXT NOT NULL, 
	code_challenge TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	token_id TEXT, 
	CONSTRAINT pk_envoy_oauth_code PRIMARY KEY (digest)
);
CREATE TABLE envoy_password_attempt (
	id INTEGER NOT NULL, 
	name_digest TEXT NOT NULL, 
	address TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_password_attempt PRIMARY KEY (id)
);
CREATE TABLE envoy_pause (
	id TEXT NOT NULL, 
	owner TEXT, 
	at DATETIME NOT NULL, 
	actor_id TEXT, 
	actor_name TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	CONSTRAINT pk_envoy_pause PRIMARY KEY (id)
);
CREATE TABLE envoy_plugin_switch (
	plugin TEXT NOT NULL, 
	is_on BOOLEAN NOT NULL, 
	exceptions TEXT NOT NULL, 
	CONSTRAINT pk_envoy_plugin_switch PRIMARY KEY (plugin)
);
CREATE TABLE "envoy_preferences" (
	owner TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	approval_expiry_seconds INTEGER, 
	assistants_only BOOLEAN NOT NULL, 
	chat_retention_days INTEGER, 
	ledger_retention_days INTEGER, 
	two_people BOOLEAN DEFAULT 0 NOT NULL, 
	untrusted_attachments BOOLEAN DEFAULT 0 NOT NULL, 
	untrusted_web_search BOOLEAN DEFAULT 0 NOT NULL, timezone TEXT DEFAULT 'UTC' NOT NULL, agents_connect BOOLEAN DEFAULT 1 NOT NULL, agent_clients TEXT DEFAULT '[]' NOT NULL, 
	CONSTRAINT pk_envoy_preferences PRIMARY KEY (owner)
);
INSERT INTO "envoy_preferences" VALUES('north',1,NULL,1,NULL,NULL,1,1,1,'UTC',1,'[]');
CREATE TABLE envoy_price (
	model TEXT NOT NULL, 
	input DOUBLE NOT NULL, 
	output DOUBLE NOT NULL, 
	cache_read DOUBLE, 
	cache_write DOUBLE, 
	CONSTRAINT pk_envoy_price PRIMARY KEY (model)
);
CREATE TABLE envoy_process (
	id TEXT NOT NULL, 
	role TEXT NOT NULL, 
	machine TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	key_proof TEXT NOT NULL, 
	alive_until DATETIME NOT NULL, troubles TEXT, 
	CONSTRAINT pk_envoy_process PRIMARY KEY (id)
);
CREATE TABLE envoy_prompt (
	id INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	name TEXT NOT NULL, 
	description TEXT NOT NULL, 
	archived BOOLEAN NOT NULL, 
	version INTEGER NOT NULL, 
	CONSTRAINT pk_envoy_prompt PRIMARY KEY (id), 
	CONSTRAINT uq_envoy_prompt_owner_name UNIQUE (owner, name)
);
INSERT INTO "envoy_prompt" VALUES(1,'north','tone','House style',0,2);
CREATE TABLE envoy_prompt_version (
	id INTEGER NOT NULL, 
	prompt_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	author_id TEXT, 
	author_name TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_prompt_version PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_prompt_version_prompt_id FOREIGN KEY(prompt_id) REFERENCES envoy_prompt (id), 
	CONSTRAINT uq_envoy_prompt_version_prompt_id_number UNIQUE (prompt_id, number)
);
INSERT INTO "envoy_prompt_version" VALUES(1,1,1,'Be brief.','admin','admin','2027-01-02 11:35:04.147511');
INSERT INTO "envoy_prompt_version" VALUES(2,1,2,'Be brief and kind.','admin','admin','2027-01-02 11:35:04.187107');
CREATE TABLE envoy_provider (
	"key" TEXT NOT NULL, 
	preset TEXT NOT NULL, 
	protocol TEXT NOT NULL, 
	label TEXT NOT NULL, 
	base_url TEXT NOT NULL, 
	sealed_key TEXT, 
	revision TEXT NOT NULL, 
	CONSTRAINT pk_envoy_provider PRIMARY KEY ("key")
);
INSERT INTO "envoy_provider" VALUES('local','groq','chat','Local','http://127.0.0.1:1/v1','gAAAAABrOODorwt4W52isaEFhfjblECe9sUNKGGG-ZkdKSb396hJdrPaOllSkS3JHNwrrWpOKjM9D0rCZ8V_wdIpiwgv86YyviUI_0_5c9hkBCnIh1PQeio=','b0283abf890347b484d1cee3f9c7fd0f');
CREATE TABLE envoy_provider_tally (
	model TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	bucket INTEGER NOT NULL, 
	requests INTEGER NOT NULL, 
	first_event_seconds DOUBLE NOT NULL, 
	seconds DOUBLE NOT NULL, 
	CONSTRAINT pk_envoy_provider_tally PRIMARY KEY (model, outcome, bucket)
);
CREATE TABLE envoy_receipt (
	"key" TEXT NOT NULL, 
	request TEXT NOT NULL, 
	made TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_receipt PRIMARY KEY ("key")
);
INSERT INTO "envoy_receipt" VALUES('4fda2d7d20b89d8a898973132859ee9e2e0333f839c9cd5209522d8e84597d95','481e0776b84caa9d04676c3b2a39b44674c3e53fe5bc6d3212163300e3f4a9b5','fb20863996f640ef908b802644e9dea2','2027-01-02 11:35:06.814619');
CREATE TABLE envoy_replay (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	"plan" TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_replay PRIMARY KEY (id)
);
CREATE TABLE envoy_replay_attempt (
	id TEXT NOT NULL, 
	replay_id TEXT NOT NULL, 
	case_key TEXT NOT NULL, 
	side TEXT NOT NULL, 
	model TEXT NOT NULL, 
	status TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	input_estimate INTEGER NOT NULL, 
	tokens INTEGER NOT NULL, 
	deaths INTEGER NOT NULL, 
	result TEXT, 
	lease_token TEXT, 
	cost DOUBLE, 
	lease_until DATETIME, 
	CONSTRAINT pk_envoy_replay_attempt PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_replay_attempt_replay_id FOREIGN KEY(replay_id) REFERENCES envoy_replay (id)
);
CREATE TABLE envoy_rule_match (
	call_id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	effect TEXT NOT NULL, 
	CONSTRAINT pk_envoy_rule_match PRIMARY KEY (call_id, "key")
);
CREATE TABLE envoy_run (
	owner TEXT NOT NULL, 
	automation TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	chat_id TEXT, 
	"trigger" TEXT NOT NULL, 
	started_at DATETIME NOT NULL, 
	outcome TEXT, 
	error TEXT, 
	CONSTRAINT pk_envoy_run PRIMARY KEY (owner, automation, number)
);
CREATE TABLE envoy_seal_link (
	position INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	kind TEXT NOT NULL, 
	entry_id INTEGER, 
	nonce TEXT, 
	found TEXT, 
	digest TEXT, 
	salt TEXT, 
	chain TEXT NOT NULL, 
	CONSTRAINT pk_envoy_seal_link PRIMARY KEY (position)
);
CREATE TABLE envoy_seal_note (
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	signature TEXT NOT NULL, 
	CONSTRAINT pk_envoy_seal_note PRIMARY KEY (name)
);
CREATE TABLE envoy_serial_key (
	"key" TEXT NOT NULL, 
	lease_token TEXT NOT NULL, 
	lease_until DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_serial_key PRIMARY KEY ("key")
);
CREATE TABLE envoy_share (
	chat_id TEXT NOT NULL, 
	reader TEXT NOT NULL, 
	CONSTRAINT pk_envoy_share PRIMARY KEY (chat_id, reader), 
	CONSTRAINT fk_envoy_share_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id)
);
INSERT INTO "envoy_share" VALUES('54d7fcfe36344ebb82928ff2202d139b','role:admin');
CREATE TABLE envoy_sign_in (
	digest TEXT NOT NULL, 
	account_id TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, by_password BOOLEAN DEFAULT 1 NOT NULL, 
	CONSTRAINT pk_envoy_sign_in PRIMARY KEY (digest), 
	CONSTRAINT fk_envoy_sign_in_account_id FOREIGN KEY(account_id) REFERENCES envoy_account (id)
);
CREATE TABLE "envoy_token" (
	id TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	label TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME, 
	owner TEXT, 
	toolsets TEXT, 
	trusted BOOLEAN DEFAULT 0 NOT NULL, client_id TEXT, redirect_uri TEXT, resource TEXT, refresh_digest TEXT, family_digest TEXT, secret_expires_at DATETIME, 
	CONSTRAINT pk_envoy_token PRIMARY KEY (id), 
	CONSTRAINT uq_envoy_token_digest UNIQUE (digest)
);
INSERT INTO "envoy_token" VALUES('4e3d930030ea47508932dbca91d540a4','admin','test','3d7ed70446b8394be7c855a627a44dfe4f6308fd90cba83ba715e86187203517','2027-01-02 11:35:03.973596',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('5f2b95b020b64c6dbc64161113688067','agent','test','cb40aa1e16e875109a13b9452998de2bf2fb022dc6ff3e9102d37fea214d4606','2027-01-02 11:35:04.820625',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('c0af0e58dffa4f9b9127ea626bab8c00','treasurer','test','55c1c49df46e06bb51b9f2f151ea7dcb0df0fa975e3be38f1f863c501acc021e','2027-01-02 11:35:04.871135',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('0b2816f7b858464c932d264ae2416e73','agent','test','a69dcdb826040c56bb0acefd5522baf850a1cc208364d086e0d123dbf9624e06','2027-01-02 11:35:06.768931',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('f685acda0aed46d4b788c7f4bc13b9bc','agent','test','e9fff1a9c1a4cf62faf45352345d8b8e134e8da065b12ba5689fe511227df838','2027-01-02 11:35:06.788060',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('baa971bc628842aba66975de88af1afd','admin','test','4f5cd7f4b1d6b8b9572d7589bbf83ce76c4c299a7a568cc7c48886eb64feda11','2027-01-02 11:35:06.798302',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('f9e429c4710f4bf6bb7ff5840acd280e','admin','test','51f03aabc46ba91de69c66c7eaec96ed8eca9463f1588fac7e640c5e84e43027','2027-01-02 11:35:06.831256',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('7d73cda15d63489e94127e7c63ce9028','agent','test','7ce11789ce5515e9520e66a3e9f4a4fa3b6fdb3062f062dbc6428d50d030f58f','2027-01-02 11:35:06.835539',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('18fb88d01c9e43bdb42562b495e01287','admin','test','a8e76da75b2e66a71b292c1dfa230fff3eac36bc42f04db373014b2fdd17003c','2027-01-02 11:35:06.844397',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE envoy_tool_limit (
	owner TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	calls_per_hour INTEGER NOT NULL, 
	CONSTRAINT pk_envoy_tool_limit PRIMARY KEY (owner, tool)
);
INSERT INTO "envoy_tool_limit" VALUES('north','refund',10);
CREATE TABLE "envoy_tool_rule" (
	owner TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	consent TEXT, 
	roles TEXT NOT NULL, 
	approver TEXT, 
	untrusted BOOLEAN DEFAULT 0 NOT NULL, 
	sends BOOLEAN DEFAULT 0 NOT NULL, 
	tools TEXT DEFAULT '[]' NOT NULL, 
	conditions TEXT DEFAULT '[]' NOT NULL, 
	message TEXT NOT NULL, 
	deny BOOLEAN DEFAULT 0 NOT NULL, 
	watch BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_tool_rule PRIMARY KEY (owner, "key")
);
INSERT INTO "envoy_tool_rule" VALUES('north','refund',NULL,'["support"]',NULL,0,0,'[]','[]','',0,0);
INSERT INTO "envoy_tool_rule" VALUES('north','lookup',NULL,'[]',NULL,1,0,'[]','[]','',0,0);
INSERT INTO "envoy_tool_rule" VALUES('north','daily',NULL,'[]',NULL,0,0,'["refund"]','[{"sum":"args.amount","per":"person","period":"day","op":">","value":5000}]','',1,0);
CREATE TABLE envoy_toolset (
	owner TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	description TEXT NOT NULL, 
	tools TEXT NOT NULL, 
	include TEXT NOT NULL, 
	roles TEXT NOT NULL, 
	CONSTRAINT pk_envoy_toolset PRIMARY KEY (owner, "key")
);
INSERT INTO "envoy_toolset" VALUES('north','desk','Orders.','[]','["test","basics"]','[]');
CREATE TABLE envoy_total (
	id TEXT NOT NULL, 
	amount TEXT NOT NULL, 
	ends_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_total PRIMARY KEY (id)
);
INSERT INTO "envoy_total" VALUES('e9ff8fe3160f632a9fc9172a960a2b67','600','2027-01-04 11:35:06.645000');
INSERT INTO "envoy_total" VALUES('be1c676766364c8b3e0874a12f3c1c55','1','2027-01-02 13:35:06.645000');
CREATE TABLE envoy_total_share (
	call_id TEXT NOT NULL, 
	total_id TEXT NOT NULL, 
	amount TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	outlasts_failure BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_total_share PRIMARY KEY (call_id, total_id)
);
INSERT INTO "envoy_total_share" VALUES('bd614de27d02446bae0e284eeb2e2df8','e9ff8fe3160f632a9fc9172a960a2b67','600','2027-01-02 11:35:06.645000',0);
INSERT INTO "envoy_total_share" VALUES('bd614de27d02446bae0e284eeb2e2df8','be1c676766364c8b3e0874a12f3c1c55','1','2027-01-02 11:35:06.645000',1);
CREATE TABLE envoy_undo (
	call_id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	user_id TEXT, 
	toolset TEXT NOT NULL, 
	assistant TEXT, 
	created_at DATETIME NOT NULL, 
	tool TEXT NOT NULL, 
	plugin TEXT NOT NULL, 
	arguments TEXT, 
	trust TEXT DEFAULT '{}' NOT NULL, 
	state TEXT DEFAULT '{}' NOT NULL, 
	is_news BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_undo PRIMARY KEY (call_id)
);
CREATE TABLE envoy_usage (
	owner TEXT NOT NULL, 
	day DATE NOT NULL, 
	spender TEXT NOT NULL, 
	assistant TEXT NOT NULL, 
	model TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	forgotten BOOLEAN NOT NULL, 
	input_tokens INTEGER NOT NULL, 
	output_tokens INTEGER NOT NULL, 
	cached_tokens INTEGER NOT NULL, 
	estimated_tokens INTEGER NOT NULL, 
	unpriced_tokens INTEGER NOT NULL, 
	cost DOUBLE NOT NULL, 
	CONSTRAINT pk_envoy_usage PRIMARY KEY (owner, day, spender, assistant, model)
);
INSERT INTO "envoy_usage" VALUES('north','2027-01-02','269170f10dd8550f1533effb5a05345d','','anthropic:claude-sonnet-5-6','agent',0,40,20,0,0,60,0.0);
CREATE TABLE envoy_visitor_act (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	visitor_id TEXT NOT NULL, 
	network TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_visitor_act PRIMARY KEY (id)
);
CREATE TABLE envoy_waiting (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	user_id TEXT, 
	user_name TEXT NOT NULL, 
	triggered_by TEXT, 
	tool TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	position INTEGER NOT NULL, 
	arguments_revision INTEGER NOT NULL, 
	awaits_role BOOLEAN NOT NULL, 
	two_people BOOLEAN NOT NULL, 
	is_warned BOOLEAN NOT NULL, 
	cannot_run BOOLEAN NOT NULL, 
	size INTEGER NOT NULL, 
	summary TEXT, 
	excerpt TEXT NOT NULL, 
	figures TEXT, 
	CONSTRAINT pk_envoy_waiting PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_waiting_id FOREIGN KEY(id) REFERENCES envoy_call (id)
);
INSERT INTO "envoy_waiting" VALUES('175d1e7e996142e29f2974b6c5bb1338','north','agent','agent',NULL,'refund','2027-01-02 11:35:06.728000',0,1,0,0,1,0,545,NULL,'{"amount": "90", "note": "none"}','{"args.amount":{"sum":"90","largest":"90","is_text":true}}');
CREATE TABLE envoy_waiting_role (
	call_id TEXT NOT NULL, 
	role TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	CONSTRAINT pk_envoy_waiting_role PRIMARY KEY (call_id, role), 
	CONSTRAINT fk_envoy_waiting_role_call_id FOREIGN KEY(call_id) REFERENCES envoy_call (id)
);
CREATE TABLE "envoy_webhook" (
	id TEXT NOT NULL, 
	owner TEXT, 
	url TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	sealed_secret TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	role TEXT, 
	is_gone BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_webhook PRIMARY KEY (id)
);
CREATE INDEX ix_envoy_change_owner_id ON envoy_change (owner, id);
CREATE INDEX ix_envoy_password_attempt_address ON envoy_password_attempt (address);
CREATE INDEX ix_envoy_password_attempt_at ON envoy_password_attempt (at);
CREATE INDEX ix_envoy_usage_forgotten ON envoy_usage (forgotten);
CREATE INDEX ix_envoy_usage_spender_owner_day ON envoy_usage (spender, owner, day);
CREATE INDEX ix_envoy_visitor_act_at ON envoy_visitor_act (at);
CREATE INDEX ix_envoy_visitor_act_network ON envoy_visitor_act (network);
CREATE INDEX ix_envoy_visitor_act_visitor_id ON envoy_visitor_act (visitor_id);
CREATE INDEX ix_envoy_sign_in_account_id ON envoy_sign_in (account_id);
CREATE INDEX ix_envoy_decision_call_id ON envoy_decision (call_id);
CREATE INDEX ix_envoy_automation_next_at ON envoy_automation (next_at);
CREATE INDEX ix_envoy_direct_caller_token_id ON envoy_direct_caller (token_id);
CREATE INDEX ix_envoy_direct_caller_user_id ON envoy_direct_caller (user_id);
CREATE INDEX ix_envoy_grant_owner_user_id_tool_ends_at ON envoy_grant (owner, user_id, tool, ends_at);
CREATE INDEX ix_envoy_receipt_created_at ON envoy_receipt (created_at);
CREATE INDEX ix_envoy_share_reader ON envoy_share (reader);
CREATE INDEX ix_envoy_attachment_message_id ON envoy_attachment (message_id);
CREATE INDEX ix_envoy_attachment_call_id ON envoy_attachment (call_id);
CREATE INDEX ix_envoy_attachment_chat_id ON envoy_attachment (chat_id);
CREATE INDEX ix_envoy_chat_state_user_id ON envoy_chat (state, user_id);
CREATE INDEX ix_envoy_chat_changed_at ON envoy_chat (changed_at);
CREATE INDEX ix_envoy_chat_owner_active_at ON envoy_chat (owner, active_at);
CREATE INDEX ix_envoy_chat_user_id_owner_active_at_id ON envoy_chat (user_id, owner, active_at, id);
CREATE INDEX ix_envoy_chat_visitor_id ON envoy_chat (visitor_id);
CREATE INDEX ix_envoy_chat_owner_automation_created_at ON envoy_chat (owner, automation, created_at) WHERE automation IS NOT NULL;
CREATE INDEX ix_envoy_delivery_created_at ON envoy_delivery (created_at);
CREATE INDEX ix_envoy_delivery_webhook_id_id ON envoy_delivery (webhook_id, id);
CREATE INDEX ix_envoy_delivery_webhook_id_due_at ON envoy_delivery (webhook_id, due_at);
CREATE INDEX ix_envoy_delivery_due_at ON envoy_delivery (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ix_envoy_token_user_id ON envoy_token (user_id);
CREATE INDEX ix_envoy_call_message_id ON envoy_call (message_id);
CREATE INDEX ix_envoy_call_chat_id_revision ON envoy_call (chat_id, revision);
CREATE INDEX ix_envoy_call_direct_id_created_at ON envoy_call (direct_id, created_at) WHERE direct_id IS NOT NULL;
CREATE INDEX ix_envoy_call_state_owner ON envoy_call (state, owner);
CREATE INDEX ix_envoy_call_serial_key_state ON envoy_call (serial_key, state) WHERE serial_key IS NOT NULL;
CREATE INDEX ix_envoy_rule_match_owner_key_at ON envoy_rule_match (owner, "key", at);
CREATE INDEX ix_envoy_total_ends_at ON envoy_total (ends_at);
CREATE INDEX ix_envoy_total_share_total_id_at ON envoy_total_share (total_id, at);
CREATE INDEX ix_envoy_run_chat_id ON envoy_run (chat_id);
CREATE INDEX ix_envoy_undo_owner_created_at ON envoy_undo (owner, created_at);
CREATE INDEX ix_envoy_undo_call_id ON envoy_undo (call_id) WHERE is_news;
CREATE INDEX ix_envoy_waiting_owner_user_id ON envoy_waiting (owner, user_id);
CREATE INDEX ix_envoy_waiting_role_owner_role ON envoy_waiting_role (owner, role);
CREATE INDEX ix_envoy_ledger_value_digest_call_id ON envoy_ledger_value (digest, call_id);
CREATE UNIQUE INDEX ix_envoy_account_oidc_issuer_oidc_subject ON envoy_account (oidc_issuer, oidc_subject);
CREATE INDEX ix_envoy_token_family_digest ON envoy_token (family_digest);
CREATE INDEX ix_envoy_ledger_owner_actor_id_at ON envoy_ledger (owner, actor_id, at) WHERE actor_id IS NOT NULL;
CREATE INDEX ix_envoy_ledger_waits ON envoy_ledger (owner, at, tool, waited_seconds) WHERE waited_seconds IS NOT NULL;
CREATE INDEX ix_envoy_ledger_owner_status_at ON envoy_ledger (owner, status, at);
CREATE INDEX ix_envoy_ledger_owner_at ON envoy_ledger (owner, at);
CREATE INDEX ix_envoy_ledger_owner_user_id_at ON envoy_ledger (owner, user_id, at);
CREATE INDEX ix_envoy_ledger_call_id ON envoy_ledger (call_id);
CREATE INDEX ix_envoy_ledger_chat_id ON envoy_ledger (chat_id);
CREATE INDEX ix_envoy_ledger_owner_tool_at ON envoy_ledger (owner, tool, at);
CREATE INDEX ix_envoy_ledger_outcomes ON envoy_ledger (owner, final, at, tool, status);
CREATE INDEX ix_envoy_ledger_undoes ON envoy_ledger (undoes) WHERE undoes IS NOT NULL;
CREATE INDEX ix_envoy_message_chat_id_id ON envoy_message (chat_id, id);
CREATE INDEX ix_envoy_message_chat_id_revision ON envoy_message (chat_id, revision);
CREATE INDEX ix_envoy_message_status ON envoy_message (status);
CREATE INDEX ix_envoy_seal_link_entry_id ON envoy_seal_link (entry_id);
CREATE INDEX ix_envoy_feedback_owner_at_id ON envoy_feedback (owner, at, id);
CREATE INDEX ix_envoy_ledger_corrections ON envoy_ledger (owner, at, id) WHERE event = 'edited' OR (event = 'settled' AND status = 'declined' AND actor_name IS NOT NULL AND rule IS NULL);
CREATE INDEX ix_envoy_replay_attempt_replay_id ON envoy_replay_attempt (replay_id);
CREATE INDEX ix_envoy_replay_attempt_status ON envoy_replay_attempt (status);
CREATE INDEX ix_envoy_call_finished_at ON envoy_call (finished_at) WHERE direct_id IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('envoy_ledger',13);
INSERT INTO "sqlite_sequence" VALUES('envoy_message',6);
INSERT INTO "sqlite_sequence" VALUES('envoy_change',14);
COMMIT;
