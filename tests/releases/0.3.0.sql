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
INSERT INTO "envoy_account" VALUES('sample','sample','scrypt:32768:8:1$tYZjTeixWuhmNhcw$907ecf542ac8284cebf07bb0df3998217ae23deca68fcc5d7dfe51f2c9aafd5b8d2d9ab8961af1cd7a865d783ba8bb5753514558d8e1a4771312aee18b3dd37c','["admin"]',1,1,'2027-01-02 12:54:57.940711',NULL,NULL,NULL,NULL);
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
INSERT INTO "envoy_assistant" VALUES('north','helper','helper','',NULL,'["tone"]','desk','["Hello"]','[]',0,'yuXkcuhhpPGGPyFNeslV7g',200000,NULL,NULL,NULL,NULL);
CREATE TABLE "envoy_attachment" (
	id TEXT NOT NULL, 
	chat_id TEXT, 
	message_id INTEGER, 
	call_id TEXT, 
	position INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	left_out TEXT, 
	content_id TEXT NOT NULL, 
	text_size INTEGER, 
	CONSTRAINT pk_envoy_attachment PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_attachment_call_id FOREIGN KEY(call_id) REFERENCES envoy_call (id), 
	CONSTRAINT fk_envoy_attachment_message_id FOREIGN KEY(message_id) REFERENCES envoy_message (id), 
	CONSTRAINT fk_envoy_attachment_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id), 
	CONSTRAINT fk_envoy_attachment_content_id FOREIGN KEY(content_id) REFERENCES envoy_file_content (id)
);
INSERT INTO "envoy_attachment" VALUES('41d8f8391bed4e8ab51127b827f63e1a','256cadd56c1548768584628958a99e5b',1,NULL,0,'note.txt','text/plain',7,NULL,'a02032d43511438193e166b35c292b85',NULL);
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
INSERT INTO "envoy_call" VALUES('3afeb8f3b0ab43b9a9d72390918ee0f3','256cadd56c1548768584628958a99e5b',2,0,5,'north','agent','agent','lookup','host','read','{"order": 7}','{}','{"order":7}',1,NULL,NULL,'{"order": 7}','2027-01-02 12:55:03.211000','2027-01-02 12:55:03.254000','2027-01-02 12:55:03.279000',NULL,NULL,0,NULL,NULL,NULL,0,NULL,'{"provider_id":"toolu_706d6c2196bc68a6445e"}','{"mark":"an attachment","sources":{"order":{"origin":"person"}},"returns":"untrusted"}','{}','{}','{"result":{"order":7}}','{}','ok','2027-01-02 12:55:03.279000',NULL,'{}',NULL);
INSERT INTO "envoy_call" VALUES('8877f663886945d0ba5ee049412fe981','256cadd56c1548768584628958a99e5b',3,1,7,'north','agent','agent','nothing',NULL,'write','{}',NULL,'{}',1,NULL,NULL,'{"error": "There is no tool named ''nothing''.", "type": "unknown_tool"}','2027-01-02 12:55:03.415000',NULL,'2027-01-02 12:55:03.415000',NULL,NULL,0,NULL,NULL,NULL,0,NULL,'{"provider_id":"toolu_b34380735c4139eccc1e"}','{"sources":{}}','{}','{}','{"result":{"error":"There is no tool named ''nothing''.","type":"unknown_tool"}}','{}','failed','2027-01-02 12:55:03.415000',NULL,'{}',NULL);
INSERT INTO "envoy_call" VALUES('a08800e516174298a15cc2a5b7308b14','256cadd56c1548768584628958a99e5b',3,0,10,'north','agent','agent','refund','host','write','{"amount": 900}','{}','{"amount":"600","note":"none"}',2,NULL,NULL,'{"refunded": "600"}','2027-01-02 12:55:03.415000','2027-01-02 12:55:03.625000','2027-01-02 12:55:03.656000',NULL,NULL,0,NULL,NULL,NULL,0,NULL,'{"provider_id":"toolu_41d92fbb35854238f273","is_edited":true}','{"mark":"an attachment","sources":{"amount":{"origin":"person"},"note":{"origin":"model"}},"is_steered":true}','{"demands":[{"reason":"More than $500","approver":"finance"},{"reason":"The model has read outsiders'' text, in an attachment, which may have steered this call.","rule":"untrusted"}]}','{}','{"result":{"refunded":"600"}}','{}','ok','2027-01-02 12:55:03.656000',NULL,'{"totals":["0 of 5,000 today","0 of 10 calls in the last hour"]}',NULL);
INSERT INTO "envoy_call" VALUES('84957a377e2244a9b918b1eab839df28','256cadd56c1548768584628958a99e5b',6,0,14,'north','agent','agent','refund','host','write','{"amount": 90}','{}','{"amount":"90","note":"none"}',1,NULL,NULL,'','2027-01-02 12:55:03.894000',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'{"provider_id":"toolu_e06d94f58a3675fd51cd"}','{"mark":"an attachment","sources":{"amount":{"origin":"person"},"note":{"origin":"model"}}}','{"demands":[{"reason":"This tool asks before it runs."},{"reason":"The model has read outsiders'' text, in an attachment, which may have steered this call.","rule":"untrusted"}]}','{}','{}','{}','confirmation','2027-01-02 12:55:03.894000','2027-01-02 12:55:33.894000','{"totals":["600 of 5,000 today","1 of 10 calls in the last hour"]}',NULL);
INSERT INTO "envoy_call" VALUES('f9a93bb5190244818cb8a908ad01ea4a',NULL,NULL,0,2,'north','admin','admin','lookup','host','read','','{}','{"order":8}',1,NULL,NULL,'{"order": 8}','2027-01-02 12:55:04.101000','2027-01-02 12:55:04.101000','2027-01-02 12:55:04.137000',NULL,NULL,0,'direct-eba4461999654ecb31c248055cb20546',NULL,NULL,0,'0333f801918c45bbbc58540dfa3ee63e','{}','{"sources":{},"returns":"untrusted"}','{}','{}','{"result":{"order":8}}','{}','ok','2027-01-02 12:55:04.137000',NULL,'{}',NULL);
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
INSERT INTO "envoy_change" VALUES(1,'north','2027-01-02 12:54:54.542079','admin','admin','prompt','tone','created',1,NULL,'{"description": "", "archived": false, "body": "Be brief."}');
INSERT INTO "envoy_change" VALUES(2,'north','2027-01-02 12:54:54.665223','admin','admin','prompt','tone','edited',2,'{"description": "", "archived": false, "body": "Be brief."}','{"description": "House style", "archived": false, "body": "Be brief and kind."}');
INSERT INTO "envoy_change" VALUES(3,'north','2027-01-02 12:54:54.716631','admin','admin','toolset','desk','created',NULL,NULL,'{"description": "Orders.", "tools": [], "include": ["test", "basics"], "roles": []}');
INSERT INTO "envoy_change" VALUES(4,'north','2027-01-02 12:54:54.869271','admin','admin','rule','refund','set',NULL,NULL,'{"tools": [], "when": [], "consent": null, "approver": null, "deny": false, "message": "", "watch": false, "roles": ["support"], "untrusted": false, "sends": false}');
INSERT INTO "envoy_change" VALUES(5,'north','2027-01-02 12:54:54.999249','admin','admin','assistant','helper','created',NULL,NULL,'{"name": "helper", "description": "", "model": null, "prompts": ["tone"], "toolset": "desk", "openers": ["Hello"], "roles": [], "max_steps": null, "temperature": null, "reasoning_effort": null, "tool_choice": null, "public": false, "daily_tokens": 200000}');
INSERT INTO "envoy_change" VALUES(6,'north','2027-01-02 12:54:55.118132','admin','admin','caps','each user','changed',NULL,'{"daily_usd": null, "monthly_usd": null, "daily_tokens": null, "monthly_tokens": null, "subject": "each"}','{"daily_usd": null, "monthly_usd": null, "daily_tokens": 1000000, "monthly_tokens": null, "subject": "each"}');
INSERT INTO "envoy_change" VALUES(7,'north','2027-01-02 12:54:55.191771','admin','admin','limit','refund','changed',NULL,'{"calls_per_hour": null}','{"calls_per_hour": 10}');
INSERT INTO "envoy_change" VALUES(8,'north','2027-01-02 12:54:55.423920','admin','admin','settings','','changed',NULL,'{"approval_expiry_minutes": null, "assistants_only": false, "two_people": true, "untrusted_attachments": true, "untrusted_web_search": true, "agents_connect": true, "agent_clients": [], "timezone": "UTC", "chat_retention_days": null, "ledger_retention_days": null}','{"approval_expiry_minutes": null, "assistants_only": true, "two_people": true, "untrusted_attachments": true, "untrusted_web_search": true, "agents_connect": true, "agent_clients": [], "timezone": "UTC", "chat_retention_days": null, "ledger_retention_days": null}');
INSERT INTO "envoy_change" VALUES(9,'north','2027-01-02 12:54:55.573316','admin','admin','rule','lookup','set',NULL,NULL,'{"tools": [], "when": [], "consent": null, "approver": null, "deny": false, "message": "", "watch": false, "roles": [], "untrusted": true, "sends": false}');
INSERT INTO "envoy_change" VALUES(10,'north','2027-01-02 12:54:55.778614','admin','admin','rule','daily','set',NULL,NULL,'{"tools": ["refund"], "when": [{"sum": "args.amount", "per": "person", "period": "day", "op": ">", "value": 5000}], "consent": null, "approver": null, "deny": true, "message": "", "watch": false, "roles": [], "untrusted": false, "sends": false}');
INSERT INTO "envoy_change" VALUES(11,'north','2027-01-02 12:54:55.953152','admin','admin','case','small','created',NULL,NULL,'{"assistant": "helper", "messages": ["Refund $10."], "results": [], "expect": {"calls": [], "never": [], "says": ["$10"], "never_says": []}}');
INSERT INTO "envoy_change" VALUES(12,'north','2027-01-02 12:54:56.046158','admin','admin','automation','daily','created',NULL,NULL,'{"assistant": "helper", "message": "Go.", "schedule": null, "timezone": "UTC", "share": [], "paused": true}');
INSERT INTO "envoy_change" VALUES(13,NULL,'2027-01-02 12:54:57.207039','operator','operator','provider','local','added',NULL,NULL,'{"label": "Local", "base_url": "http://127.0.0.1:1/v1", "protocol": "chat", "key": "stored secret e1920a1b"}');
INSERT INTO "envoy_change" VALUES(14,'default','2027-01-02 12:54:57.941695',NULL,'An operator','user','sample','created',NULL,NULL,'{"roles": ["admin"]}');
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
INSERT INTO "envoy_chat" VALUES('256cadd56c1548768584628958a99e5b','north','agent',NULL,'agent','api','Refund order 7.','anthropic:claude-sonnet-5-6','desk','helper','[2]','',0,'{}','waiting',0,16,0,'2027-01-02 12:55:04.047000','2027-01-02 12:54:58.041244','2027-01-02 12:55:03.894000',NULL,NULL,'an attachment',NULL,0,NULL,NULL,0,NULL,NULL,NULL,NULL);
CREATE TABLE envoy_chore (
	name TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_chore PRIMARY KEY (name)
);
INSERT INTO "envoy_chore" VALUES('retention','2027-01-02 12:56:03.149000');
INSERT INTO "envoy_chore" VALUES('tidy','2027-01-02 12:56:03.188000');
CREATE TABLE envoy_config_revision (
	revision TEXT NOT NULL, 
	CONSTRAINT pk_envoy_config_revision PRIMARY KEY (revision)
);
INSERT INTO "envoy_config_revision" VALUES('c4fa038de67b469db3bb0eec7fdae1ab');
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
INSERT INTO "envoy_decision" VALUES(1,'a08800e516174298a15cc2a5b7308b14','treasurer','treasurer','finance',2,1,1,'','2027-01-02 12:55:03.561000','{"reasons":["More than $500","The model has read outsiders'' text, in an attachment, which may have steered this call."],"preview":null,"only_edited":false}',NULL);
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
INSERT INTO "envoy_direct_caller" VALUES('direct-eba4461999654ecb31c248055cb20546','north','admin','admin','test',NULL,NULL,NULL,'{}',2,'2027-01-02 12:55:04.137000');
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
INSERT INTO "envoy_feedback" VALUES('f96ddc9fa7684ba89a406ad79b5645d3','north','256cadd56c1548768584628958a99e5b','agent','up','','anthropic:claude-sonnet-5-6','[2]','{"messages":[{"turn":1,"role":"user","text":"Refund order 7.","files":["note.txt"]},{"turn":1,"role":"assistant","text":"Looking.","calls":[{"id":"3afeb8f3b0ab43b9a9d72390918ee0f3","tool":"lookup","arguments":{"order":7},"status":"ok","result":{"order":7}}]},{"turn":1,"role":"assistant","calls":[{"id":"a08800e516174298a15cc2a5b7308b14","tool":"refund","arguments":{"amount":"600","note":"none"},"status":"ok","result":{"refunded":"600"},"is_edited":true},{"id":"8877f663886945d0ba5ee049412fe981","tool":"nothing","arguments":{},"status":"failed","result":{"error":"There is no tool named ''nothing''.","type":"unknown_tool"}}]},{"turn":1,"role":"assistant","text":"Refunded **$600**."}]}','{}','agent','helper','desk',1,2,'2027-01-02 12:55:03.971000');
CREATE TABLE envoy_file_content (
	id TEXT NOT NULL, 
	data BLOB NOT NULL, 
	text BLOB, 
	CONSTRAINT pk_envoy_file_content PRIMARY KEY (id)
);
INSERT INTO "envoy_file_content" VALUES('a02032d43511438193e166b35c292b85',X'4772C3BCC39F65',NULL);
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
, proof TEXT, assistant TEXT, prompt_version_ids TEXT, repeats_arguments BOOLEAN DEFAULT 0 NOT NULL);
INSERT INTO "envoy_ledger" VALUES(1,'2027-01-02 12:55:03.211000','north','256cadd56c1548768584628958a99e5b','3afeb8f3b0ab43b9a9d72390918ee0f3','agent','agent','lookup','{"order":7}','requested','queued',0,NULL,NULL,NULL,'permit',NULL,NULL,NULL,NULL,0,'an attachment','{"order":"person"}',NULL,'{"tool":{"name":"lookup","plugin":"host","writes":false},"roles":["support"],"assistant":"helper","has_client":true,"mark":"an attachment"}',NULL,NULL,'a53cf840f209af3fe7ee27c2.976094f8d84cdf7ed6870efccff67b93',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(2,'2027-01-02 12:55:03.254000','north','256cadd56c1548768584628958a99e5b','3afeb8f3b0ab43b9a9d72390918ee0f3','agent','agent','lookup','{"order":7}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"order":"person"}',NULL,NULL,NULL,NULL,'e7a45d561d4b8b63a1c8adb1.b2a36adbea7b8212040d3d2ca110c01b',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(3,'2027-01-02 12:55:03.279000','north','256cadd56c1548768584628958a99e5b','3afeb8f3b0ab43b9a9d72390918ee0f3','agent','agent','lookup','{"order":7}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"order":"person"}',NULL,NULL,NULL,NULL,'42cdacf1eba52ca10e5fc3e1.482cb46ca39b7f42c57252f26ad7aa49',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(4,'2027-01-02 12:55:03.415000','north','256cadd56c1548768584628958a99e5b','a08800e516174298a15cc2a5b7308b14','agent','agent','refund','{"amount":"900","note":"none"}','requested','pending',0,NULL,NULL,'finance','consent, untrusted','More than $500 The model has read outsiders'' text, in an attachment, which may have steered this call.',NULL,NULL,NULL,0,'an attachment','{"amount":"model","note":"model"}',NULL,'{"tool":{"name":"refund","plugin":"host","may_ask":true},"roles":["support"],"assistant":"helper","has_client":true,"mark":"an attachment","demands":[{"reason":"More than $500","approver":"finance"}],"unstaffed":["finance"]}','{"totals":["0 of 5,000 today","0 of 10 calls in the last hour"]}',NULL,'5c7020ede81afe3884547320.d4fe88ada7124552bd03cad670a1b893',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(5,'2027-01-02 12:55:03.415000','north','256cadd56c1548768584628958a99e5b','8877f663886945d0ba5ee049412fe981','agent','agent','nothing','{}','settled','failed',1,NULL,NULL,NULL,NULL,'There is no tool named ''nothing''.',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'511747526167f69a1662afcd.aaf867da4f7e240c63013feaa9e56933',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(6,'2027-01-02 12:55:03.561000','north','256cadd56c1548768584628958a99e5b','a08800e516174298a15cc2a5b7308b14','agent','agent','refund','{"amount":"600","note":"none"}','edited','pending',0,'treasurer','treasurer','finance',NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,'{"tool":{"name":"refund","plugin":"host","may_ask":true},"roles":["support"],"assistant":"helper","has_client":true,"mark":"an attachment","demands":[{"reason":"More than $500","approver":"finance"}]}','{"totals":["0 of 5,000 today","0 of 10 calls in the last hour"]}',NULL,'12d81877641f810b67ed8574.b86a3f2d3b5ba2ad43e00ed337186ea6','helper','[2]',0);
INSERT INTO "envoy_ledger" VALUES(7,'2027-01-02 12:55:03.561000','north','256cadd56c1548768584628958a99e5b','a08800e516174298a15cc2a5b7308b14','agent','agent','refund','{"amount":"600","note":"none"}','approved','queued',0,'treasurer','treasurer','finance',NULL,NULL,0.146,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,NULL,NULL,NULL,'749396050baca03789679bab.0ef72e26b32a59e8bb5bbedac0bc0a41',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(8,'2027-01-02 12:55:03.625000','north','256cadd56c1548768584628958a99e5b','a08800e516174298a15cc2a5b7308b14','agent','agent','refund','{"amount":"600","note":"none"}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,NULL,'{"totals":["0 of 5,000 today","0 of 10 calls in the last hour"]}',NULL,'eae2bfdb8e0fbb288d62e555.44eaf738f68d942edb9b346ef6d89613',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(9,'2027-01-02 12:55:03.656000','north','256cadd56c1548768584628958a99e5b','a08800e516174298a15cc2a5b7308b14','agent','agent','refund','{"amount":"600","note":"none"}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,NULL,NULL,NULL,'080f378c7ae40eeaf4d4e6c6.e4290703fb6fcceb3f28a4204d8a63bc',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(10,'2027-01-02 12:55:03.894000','north','256cadd56c1548768584628958a99e5b','84957a377e2244a9b918b1eab839df28','agent','agent','refund','{"amount":"90","note":"none"}','requested','pending',0,NULL,NULL,NULL,'consent, untrusted','This tool asks before it runs. The model has read outsiders'' text, in an attachment, which may have steered this call.',NULL,NULL,NULL,0,'an attachment','{"amount":"person","note":"model"}',NULL,'{"tool":{"name":"refund","plugin":"host","may_ask":true},"roles":["support"],"assistant":"helper","has_client":true,"mark":"an attachment","demands":[{"reason":"This tool asks before it runs."}]}','{"totals":["600 of 5,000 today","1 of 10 calls in the last hour"]}',NULL,'28bbac03d8f8d24e59d45850.334154bc5cf38be563de9caab632014e',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(11,'2027-01-02 12:55:04.101000','north','direct-eba4461999654ecb31c248055cb20546','f9a93bb5190244818cb8a908ad01ea4a','admin','admin','lookup','{"order":8}','requested','queued',0,NULL,NULL,NULL,'permit',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,'{"tool":{"name":"lookup","plugin":"host","writes":false},"roles":["admin"],"caller":"program"}',NULL,NULL,'15eb6b20d3e7179c557621c5.f9aa85456c705358f23642ffc2642e0f',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(12,'2027-01-02 12:55:04.101000','north','direct-eba4461999654ecb31c248055cb20546','f9a93bb5190244818cb8a908ad01ea4a','admin','admin','lookup','{"order":8}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'54f650a65a943d5939f74492.4f94156c74e0c443730ef062eecd777c',NULL,NULL,0);
INSERT INTO "envoy_ledger" VALUES(13,'2027-01-02 12:55:04.137000','north','direct-eba4461999654ecb31c248055cb20546','f9a93bb5190244818cb8a908ad01ea4a','admin','admin','lookup','{"order":8}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'5842e6fe007c66693db79224.7ef073e7fd320d1a47ffa44b7fd7c137',NULL,NULL,0);
CREATE TABLE envoy_ledger_value (
	call_id TEXT NOT NULL, 
	digest INTEGER NOT NULL, 
	CONSTRAINT pk_envoy_ledger_value PRIMARY KEY (call_id, digest)
)
 WITHOUT ROWID

;
INSERT INTO "envoy_ledger_value" VALUES('84957a377e2244a9b918b1eab839df28',-8483270032270115400);
INSERT INTO "envoy_ledger_value" VALUES('f9a93bb5190244818cb8a908ad01ea4a',370249940694070034);
INSERT INTO "envoy_ledger_value" VALUES('3afeb8f3b0ab43b9a9d72390918ee0f3',2674187549883509032);
INSERT INTO "envoy_ledger_value" VALUES('a08800e516174298a15cc2a5b7308b14',3526829011457433753);
INSERT INTO "envoy_ledger_value" VALUES('84957a377e2244a9b918b1eab839df28',5049193510541700105);
INSERT INTO "envoy_ledger_value" VALUES('a08800e516174298a15cc2a5b7308b14',5049193510541700105);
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
INSERT INTO "envoy_message" VALUES(1,'256cadd56c1548768584628958a99e5b',1,0,'user','done',0,1,'Refund order 7.','','','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'2027-01-02 12:54:58.178803',NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_message" VALUES(2,'256cadd56c1548768584628958a99e5b',1,1,'assistant','done',1,3,'Looking.','The order first.','','[]','{"prefix":"548e32be8eff7bdc3305cd2a303fbb3a3a099488276d6a1f207dfb96e5cd9962","blocks":[{"type":"thinking","thinking":"The order first.","signature":"4a654eca7e09a0708c80e38ab2b89da143aee543109cb16192c46f24c8585fe2"},{"type":"text","text":"Looking."},{"type":"tool_use"}],"paused":false,"searching":false,"origin":"messages anthropic:claude-sonnet-5-6"}','anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2027-01-02 12:54:58.237807','2027-01-02 12:55:03.211000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL);
INSERT INTO "envoy_message" VALUES(3,'256cadd56c1548768584628958a99e5b',1,2,'assistant','done',1,7,'','','','[]',NULL,'anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2027-01-02 12:55:03.294064','2027-01-02 12:55:03.415000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL);
INSERT INTO "envoy_message" VALUES(4,'256cadd56c1548768584628958a99e5b',1,3,'assistant','done',1,15,'Refunded **$600**.','','','[]',NULL,'anthropic:claude-sonnet-5-6','stop',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2027-01-02 12:55:03.669267','2027-01-02 12:55:03.737000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL,NULL,'up');
INSERT INTO "envoy_message" VALUES(5,'256cadd56c1548768584628958a99e5b',2,0,'user','done',0,13,'And $90 more.','','','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'2027-01-02 12:55:03.813205',NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_message" VALUES(6,'256cadd56c1548768584628958a99e5b',2,1,'assistant','done',1,14,'','','','[]',NULL,'anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2027-01-02 12:55:03.813642','2027-01-02 12:55:03.894000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL);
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
INSERT INTO "envoy_prompt_version" VALUES(1,1,1,'Be brief.','admin','admin','2027-01-02 12:54:54.551943');
INSERT INTO "envoy_prompt_version" VALUES(2,1,2,'Be brief and kind.','admin','admin','2027-01-02 12:54:54.672299');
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
INSERT INTO "envoy_provider" VALUES('local','groq','chat','Local','http://127.0.0.1:1/v1','gAAAAABrOPOhrHhnqHJGFWVASuo82xUG_KdHmI-OC0epcnpUstCFnBQ7Hj-wLmiRdM72KqZ_Qq4WnYU6ccVRz8rrCG2zlazIg0UhQcDrLJXSfnEq3p2NtN0=','89cb735a0e25448399af6f8bba2a4c9f');
CREATE TABLE envoy_provider_tally (
	model TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	bucket INTEGER NOT NULL, 
	requests INTEGER NOT NULL, 
	first_event_seconds DOUBLE NOT NULL, 
	seconds DOUBLE NOT NULL, 
	CONSTRAINT pk_envoy_provider_tally PRIMARY KEY (model, outcome, bucket)
);
INSERT INTO "envoy_provider_tally" VALUES('anthropic:claude-sonnet-5-6','ok',0,3,3.22242760012159124016e-02,3.29539420017681550234e-02);
INSERT INTO "envoy_provider_tally" VALUES('anthropic:claude-sonnet-5-6','ok',4,1,4.65159594299984746612e+00,4.65227002400024503003e+00);
CREATE TABLE envoy_receipt (
	"key" TEXT NOT NULL, 
	request TEXT NOT NULL, 
	made TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_receipt PRIMARY KEY ("key")
);
INSERT INTO "envoy_receipt" VALUES('4fda2d7d20b89d8a898973132859ee9e2e0333f839c9cd5209522d8e84597d95','481e0776b84caa9d04676c3b2a39b44674c3e53fe5bc6d3212163300e3f4a9b5','f9a93bb5190244818cb8a908ad01ea4a','2027-01-02 12:55:04.110966');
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
INSERT INTO "envoy_share" VALUES('256cadd56c1548768584628958a99e5b','role:admin');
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
INSERT INTO "envoy_token" VALUES('654891edfa78465f8a14d0e652417937','admin','test','aadec936e12cdacc986d56c98bdf373709fc677912e8b90ad325f7ef22f65358','2027-01-02 12:54:53.994055',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('4d019103785240ab9888934a2b118d32','agent','test','03f7ab608afb9f8580e8292093f4ae8e0561948022c6cb1fb16f907bf9ffe33d','2027-01-02 12:54:57.953840',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('958738ca1af949c9b8320ef284ccfe86','treasurer','test','9d71b403da45148952d484cfc0f47c9ad8ed7ae6efc6203c9f51075230f242e3','2027-01-02 12:54:58.277791',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('ddb6028a97d94304aeba208f2d50087d','agent','test','6fec853a024348335f438f6e89664c1df96f267b14c4430b4e47546495ba0e6d','2027-01-02 12:55:03.961255',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('10fad79dcffc4661aa4aaaeef0a7b35b','agent','test','39aa077b5559879fd132fee5cf976640c555eafd492bea37efa753fb25db0e34','2027-01-02 12:55:04.042799',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('0333f801918c45bbbc58540dfa3ee63e','admin','test','0bbe3d2a6711846146d2c60147a5186214e70b351f5f753e2c153460dc247646','2027-01-02 12:55:04.069582',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('ec89519387604873acca87b7d5b06007','admin','test','ba541251db727ab75b865bb1c4b49f918b3dd8ebe582b57bb20a81bba94112ee','2027-01-02 12:55:04.144135',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('3b67d0c1c7044e21bb1f5892ba01f661','agent','test','3fe476f68d24abe30e42c5cbe698c4ad38dc4c9d47bef76512fd71fc0f3d983f','2027-01-02 12:55:04.149718',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_token" VALUES('b353b51ccff74262805691a43557ab39','admin','test','dcdf1c543b0685167ed90dd0713d76e36258f4b9151f3c18dcbcdf85c56dfedd','2027-01-02 12:55:04.164325',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO "envoy_total" VALUES('e9ff8fe3160f632a9fc9172a960a2b67','600','2027-01-04 12:55:03.625000');
INSERT INTO "envoy_total" VALUES('be1c676766364c8b3e0874a12f3c1c55','1','2027-01-02 14:55:03.625000');
CREATE TABLE envoy_total_share (
	call_id TEXT NOT NULL, 
	total_id TEXT NOT NULL, 
	amount TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	outlasts_failure BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_total_share PRIMARY KEY (call_id, total_id)
);
INSERT INTO "envoy_total_share" VALUES('a08800e516174298a15cc2a5b7308b14','e9ff8fe3160f632a9fc9172a960a2b67','600','2027-01-02 12:55:03.625000',0);
INSERT INTO "envoy_total_share" VALUES('a08800e516174298a15cc2a5b7308b14','be1c676766364c8b3e0874a12f3c1c55','1','2027-01-02 12:55:03.625000',1);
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
INSERT INTO "envoy_waiting" VALUES('84957a377e2244a9b918b1eab839df28','north','agent','agent',NULL,'refund','2027-01-02 12:55:03.894000',0,1,0,0,1,0,545,NULL,'{"amount": "90", "note": "none"}','{"args.amount":{"sum":"90","largest":"90","is_text":true}}');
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
CREATE INDEX ix_envoy_chat_visitor_id ON envoy_chat (visitor_id);
CREATE INDEX ix_envoy_chat_state_user_id ON envoy_chat (state, user_id);
CREATE INDEX ix_envoy_chat_owner_active_at ON envoy_chat (owner, active_at);
CREATE INDEX ix_envoy_chat_changed_at ON envoy_chat (changed_at);
CREATE INDEX ix_envoy_chat_user_id_owner_active_at_id ON envoy_chat (user_id, owner, active_at, id);
CREATE INDEX ix_envoy_chat_owner_automation_created_at ON envoy_chat (owner, automation, created_at) WHERE automation IS NOT NULL;
CREATE INDEX ix_envoy_delivery_created_at ON envoy_delivery (created_at);
CREATE INDEX ix_envoy_delivery_webhook_id_due_at ON envoy_delivery (webhook_id, due_at);
CREATE INDEX ix_envoy_delivery_webhook_id_id ON envoy_delivery (webhook_id, id);
CREATE INDEX ix_envoy_delivery_due_at ON envoy_delivery (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ix_envoy_token_user_id ON envoy_token (user_id);
CREATE INDEX ix_envoy_call_chat_id_revision ON envoy_call (chat_id, revision);
CREATE INDEX ix_envoy_call_direct_id_created_at ON envoy_call (direct_id, created_at) WHERE direct_id IS NOT NULL;
CREATE INDEX ix_envoy_call_message_id ON envoy_call (message_id);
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
CREATE INDEX ix_envoy_ledger_outcomes ON envoy_ledger (owner, final, at, tool, status);
CREATE INDEX ix_envoy_ledger_chat_id ON envoy_ledger (chat_id);
CREATE INDEX ix_envoy_ledger_owner_at ON envoy_ledger (owner, at);
CREATE INDEX ix_envoy_ledger_call_id ON envoy_ledger (call_id);
CREATE INDEX ix_envoy_ledger_owner_status_at ON envoy_ledger (owner, status, at);
CREATE INDEX ix_envoy_ledger_owner_user_id_at ON envoy_ledger (owner, user_id, at);
CREATE INDEX ix_envoy_ledger_owner_actor_id_at ON envoy_ledger (owner, actor_id, at) WHERE actor_id IS NOT NULL;
CREATE INDEX ix_envoy_ledger_owner_tool_at ON envoy_ledger (owner, tool, at);
CREATE INDEX ix_envoy_ledger_waits ON envoy_ledger (owner, at, tool, waited_seconds) WHERE waited_seconds IS NOT NULL;
CREATE INDEX ix_envoy_ledger_undoes ON envoy_ledger (undoes) WHERE undoes IS NOT NULL;
CREATE INDEX ix_envoy_message_chat_id_id ON envoy_message (chat_id, id);
CREATE INDEX ix_envoy_message_status ON envoy_message (status);
CREATE INDEX ix_envoy_message_chat_id_revision ON envoy_message (chat_id, revision);
CREATE INDEX ix_envoy_seal_link_entry_id ON envoy_seal_link (entry_id);
CREATE INDEX ix_envoy_feedback_owner_at_id ON envoy_feedback (owner, at, id);
CREATE INDEX ix_envoy_ledger_corrections ON envoy_ledger (owner, at, id) WHERE event = 'edited' OR (event = 'settled' AND status = 'declined' AND actor_name IS NOT NULL AND rule IS NULL);
CREATE INDEX ix_envoy_replay_attempt_replay_id ON envoy_replay_attempt (replay_id);
CREATE INDEX ix_envoy_replay_attempt_status ON envoy_replay_attempt (status);
CREATE INDEX ix_envoy_call_finished_at ON envoy_call (finished_at) WHERE direct_id IS NOT NULL;
CREATE INDEX ix_envoy_attachment_call_id ON envoy_attachment (call_id);
CREATE INDEX ix_envoy_attachment_message_id ON envoy_attachment (message_id);
CREATE INDEX ix_envoy_attachment_chat_id ON envoy_attachment (chat_id);
CREATE INDEX ix_envoy_attachment_content_id ON envoy_attachment (content_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('envoy_ledger',13);
INSERT INTO "sqlite_sequence" VALUES('envoy_message',6);
INSERT INTO "sqlite_sequence" VALUES('envoy_change',14);
COMMIT;
