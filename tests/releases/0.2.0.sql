BEGIN TRANSACTION;
CREATE TABLE envoy_account (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	roles TEXT NOT NULL, 
	is_active BOOLEAN NOT NULL, 
	revision INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, email TEXT, 
	CONSTRAINT pk_envoy_account PRIMARY KEY (id)
);
INSERT INTO "envoy_account" VALUES('sample','sample','scrypt:32768:8:1$5ZB1vLL2vO6ohT1L$7132665ee355e6746e087db7b9c1a523dc9932f0877f08709943346307e01f443c7aee47300df8994cae86f83711279dd31bd09f11047dfc663aeced29830628','["admin"]',1,1,'2026-12-27 13:56:33.638020',NULL);
CREATE TABLE envoy_alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT envoy_alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "envoy_alembic_version" VALUES('0002');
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
INSERT INTO "envoy_assistant" VALUES('north','helper','helper','',NULL,'["tone"]','desk','["Hello"]','[]',0,'8kN5OICCTVNMSDZRB-SIZQ',200000,NULL,NULL,NULL,NULL);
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
	text BLOB, 
	CONSTRAINT pk_envoy_attachment PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_attachment_call_id FOREIGN KEY(call_id) REFERENCES envoy_call (id), 
	CONSTRAINT fk_envoy_attachment_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id), 
	CONSTRAINT fk_envoy_attachment_message_id FOREIGN KEY(message_id) REFERENCES envoy_message (id)
);
INSERT INTO "envoy_attachment" VALUES('97e3092f67a14d998be232f708fb01dc','fc378d6ff5cb44669edbf8e401d53928',1,NULL,0,'note.txt','text/plain',7,X'4772C3BCC39F65',NULL);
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
	paused_reason TEXT, 
	CONSTRAINT pk_envoy_automation PRIMARY KEY (owner, "key")
);
INSERT INTO "envoy_automation" VALUES('north','daily','helper','Go.',NULL,'UTC','[]',1,'admin','admin',NULL,0,NULL);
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
	provider_id TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	plugin TEXT, 
	access TEXT NOT NULL, 
	on_client BOOLEAN NOT NULL, 
	serial BOOLEAN NOT NULL, 
	held BOOLEAN NOT NULL, 
	asked_arguments TEXT NOT NULL, 
	arguments TEXT, 
	shown_arguments TEXT NOT NULL, 
	arguments_revision INTEGER NOT NULL, 
	edited BOOLEAN NOT NULL, 
	summary TEXT, 
	status TEXT NOT NULL, 
	demands TEXT NOT NULL, 
	needs_role BOOLEAN NOT NULL, 
	unstaffed TEXT NOT NULL, 
	deadline DATETIME, 
	progress TEXT, 
	result TEXT, 
	model_text TEXT NOT NULL, 
	warning TEXT, 
	late TEXT, 
	resolution TEXT, 
	created_at DATETIME NOT NULL, 
	asked_at DATETIME, 
	started_at DATETIME, 
	finished_at DATETIME, 
	lease_token TEXT, 
	lease_until DATETIME, 
	deaths INTEGER NOT NULL, 
	direct_id TEXT, 
	copy_of TEXT, 
	via TEXT, 
	serial_key TEXT, 
	mark TEXT, 
	sources TEXT, 
	returns TEXT, 
	preview TEXT, 
	preview_digest TEXT, 
	stale_preview TEXT, 
	two_people BOOLEAN DEFAULT 0 NOT NULL, 
	grant_terms TEXT, 
	needs TEXT, 
	answers TEXT, 
	notify_at DATETIME, 
	notices INTEGER DEFAULT 0 NOT NULL, 
	shown TEXT, 
	verification TEXT, 
	verify_at DATETIME, 
	CONSTRAINT pk_envoy_call PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_call_message_id FOREIGN KEY(message_id) REFERENCES envoy_message (id), 
	CONSTRAINT fk_envoy_call_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id)
);
INSERT INTO "envoy_call" VALUES('8bcb4cdcb9a64f6381819b7b814c9e52','fc378d6ff5cb44669edbf8e401d53928',2,0,5,'north','agent','agent','toolu_7f10497f7076715599f5','lookup','host','read',0,0,0,'{"order": 7}','{"order":7}','{"order":7}',1,0,NULL,'ok','[]',0,'[]',NULL,NULL,'{"order":7}','{"order": 7}',NULL,NULL,NULL,'2026-12-27 13:56:36.367000',NULL,'2026-12-27 13:56:36.727000','2026-12-27 13:56:36.740000',NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'untrusted',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_call" VALUES('d309f882ce394b089f9fc893fb7e317d','fc378d6ff5cb44669edbf8e401d53928',3,0,11,'north','agent','agent','toolu_e2ecda17cf1691a099ad','refund','host','write',0,0,0,'{"amount": 900}','{"amount":"600","note":"none"}','{"amount":"600","note":"none"}',2,1,NULL,'ok','[{"reason":"More than $500","approver":"finance","rule":"consent"},{"reason":"The model has read outsiders'' text, in the result of lookup, which may have steered this call.","approver":null,"rule":"untrusted"}]',1,'[]',NULL,NULL,'{"refunded":"600"}','{"refunded": "600"}',NULL,NULL,NULL,'2026-12-27 13:56:36.815000','2026-12-27 13:56:36.815000','2026-12-27 13:56:36.990000','2026-12-27 13:56:37.008000',NULL,NULL,0,NULL,NULL,NULL,NULL,'the result of lookup','{"amount":{"origin":"person","name":null,"passage":null},"note":{"origin":"model","name":null,"passage":null}}',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_call" VALUES('c6ead2ad3117405885ea16886062be48','fc378d6ff5cb44669edbf8e401d53928',3,1,8,'north','agent','agent','toolu_097b28a6d0011a1b5f93','nothing',NULL,'write',0,0,0,'{}',NULL,'{}',1,0,NULL,'failed','[]',0,'[]',NULL,NULL,'{"error":"There is no tool named ''nothing''.","type":"unknown_tool"}','{"error": "There is no tool named ''nothing''.", "type": "unknown_tool"}',NULL,NULL,NULL,'2026-12-27 13:56:36.815000',NULL,NULL,'2026-12-27 13:56:36.815000',NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_call" VALUES('3bdacf233b9c4fabb9b96b9c1326521d','fc378d6ff5cb44669edbf8e401d53928',6,0,16,'north','agent','agent','toolu_49f96f8b137aa6ac4351','refund','host','write',0,0,0,'{"amount": 90}','{"amount":"90","note":"none"}','{"amount":"90","note":"none"}',1,0,NULL,'pending','[{"reason":"This tool asks before it runs.","approver":null,"rule":"consent"},{"reason":"The model has read outsiders'' text, in the result of lookup, which may have steered this call.","approver":null,"rule":"untrusted"}]',0,'[]',NULL,NULL,NULL,'',NULL,NULL,NULL,'2026-12-27 13:56:37.147000','2026-12-27 13:56:37.147000',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'the result of lookup','{"amount":{"origin":"person","name":null,"passage":null},"note":{"origin":"model","name":null,"passage":null}}',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,'2026-12-27 13:57:07.147000',0,NULL,NULL,NULL);
INSERT INTO "envoy_call" VALUES('b00a5c9d18a34241bfa62c3e65913a83',NULL,NULL,0,3,'north','admin','admin','','lookup','host','read',0,0,0,'{"order": 8}','{"order":8}','{"order":8}',1,0,NULL,'ok','[]',0,'[]',NULL,NULL,'{"order":8}','{"order": 8}',NULL,NULL,NULL,'2026-12-27 13:56:37.223000',NULL,'2026-12-27 13:56:37.253000','2026-12-27 13:56:37.264000',NULL,NULL,0,'direct-eba4461999654ecb31c248055cb20546',NULL,NULL,NULL,NULL,NULL,'untrusted',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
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
INSERT INTO "envoy_change" VALUES(1,'north','2026-12-27 13:56:32.744590','admin','admin','prompt','tone','created',1,NULL,'{"description":"","archived":false,"body":"Be brief."}');
INSERT INTO "envoy_change" VALUES(2,'north','2026-12-27 13:56:32.773816','admin','admin','prompt','tone','edited',2,'{"description":"","archived":false,"body":"Be brief."}','{"description":"House style","archived":false,"body":"Be brief and kind."}');
INSERT INTO "envoy_change" VALUES(3,'north','2026-12-27 13:56:32.796325','admin','admin','toolset','desk','created',NULL,NULL,'{"description":"Orders.","tools":[],"include":["test","basics"],"roles":[]}');
INSERT INTO "envoy_change" VALUES(4,'north','2026-12-27 13:56:32.823274','admin','admin','rule','refund','set',NULL,NULL,'{"consent":null,"roles":["support"],"approver":null,"untrusted":false,"sends":false}');
INSERT INTO "envoy_change" VALUES(5,'north','2026-12-27 13:56:32.853584','admin','admin','assistant','helper','created',NULL,NULL,'{"name":"helper","description":"","model":null,"prompts":["tone"],"toolset":"desk","openers":["Hello"],"roles":[],"max_steps":null,"temperature":null,"reasoning_effort":null,"tool_choice":null,"public":false,"daily_tokens":200000}');
INSERT INTO "envoy_change" VALUES(6,'north','2026-12-27 13:56:32.880891','admin','admin','caps','each user','changed',NULL,'{"daily_usd":null,"monthly_usd":null,"daily_tokens":null,"monthly_tokens":null,"subject":"each"}','{"daily_usd":null,"monthly_usd":null,"daily_tokens":1000000,"monthly_tokens":null,"subject":"each"}');
INSERT INTO "envoy_change" VALUES(7,'north','2026-12-27 13:56:32.895509','admin','admin','limit','refund','changed',NULL,'{"calls_per_hour":null}','{"calls_per_hour":10}');
INSERT INTO "envoy_change" VALUES(8,'north','2026-12-27 13:56:32.917031','admin','admin','settings','','changed',NULL,'{"approval_expiry_minutes":null,"assistants_only":false,"two_people":false,"untrusted_attachments":false,"untrusted_web_search":false,"chat_retention_days":null,"ledger_retention_days":null}','{"approval_expiry_minutes":null,"assistants_only":true,"two_people":true,"untrusted_attachments":false,"untrusted_web_search":false,"chat_retention_days":null,"ledger_retention_days":null}');
INSERT INTO "envoy_change" VALUES(9,'north','2026-12-27 13:56:32.936388','admin','admin','rule','lookup','set',NULL,NULL,'{"consent":null,"roles":[],"approver":null,"untrusted":true,"sends":false}');
INSERT INTO "envoy_change" VALUES(10,'north','2026-12-27 13:56:33.074648','admin','admin','automation','daily','created',NULL,NULL,'{"assistant":"helper","message":"Go.","schedule":null,"timezone":"UTC","share":[],"paused":true}');
INSERT INTO "envoy_change" VALUES(11,NULL,'2026-12-27 13:56:33.270370','operator','operator','provider','local','added',NULL,NULL,'{"label":"Local","address":"http://127.0.0.1:1/v1","protocol":"chat"}');
INSERT INTO "envoy_change" VALUES(12,'default','2026-12-27 13:56:33.638811',NULL,'An operator','user','sample','created',NULL,NULL,'{"roles":["admin"]}');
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
	trace TEXT, 
	CONSTRAINT pk_envoy_chat PRIMARY KEY (id)
);
INSERT INTO "envoy_chat" VALUES('fc378d6ff5cb44669edbf8e401d53928','north','agent',NULL,'agent','api','Refund order 7.','anthropic:claude-sonnet-5-6','desk','helper','[2]','',0,'{}','waiting',0,17,0,'2026-12-27 13:56:37.189000','2026-12-27 13:56:33.664441','2026-12-27 13:56:37.147000',NULL,NULL,'the result of lookup',NULL,0,NULL);
CREATE TABLE envoy_chore (
	name TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_chore PRIMARY KEY (name)
);
INSERT INTO "envoy_chore" VALUES('retention','2026-12-27 13:57:36.326000');
INSERT INTO "envoy_chore" VALUES('tidy','2026-12-27 13:57:36.338000');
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
INSERT INTO "envoy_decision" VALUES(1,'d309f882ce394b089f9fc893fb7e317d','treasurer','treasurer','finance',2,1,1,'','2026-12-27 13:56:36.961000','{"reasons":["More than $500","The model has read outsiders'' text, in the result of lookup, which may have steered this call."],"preview":null}',NULL);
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
INSERT INTO "envoy_direct_caller" VALUES('direct-eba4461999654ecb31c248055cb20546','north','admin','admin','test',NULL,NULL,NULL,'{}',3,'2026-12-27 13:56:37.264000');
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
	ended TEXT, 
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
	id INTEGER NOT NULL, 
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
	PRIMARY KEY (id)
);
INSERT INTO "envoy_ledger" VALUES(1,'2026-12-27 13:56:36.367000','north','fc378d6ff5cb44669edbf8e401d53928','8bcb4cdcb9a64f6381819b7b814c9e52','agent','agent','lookup','{"order":7}','requested','queued',0,NULL,NULL,NULL,'permit',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(2,'2026-12-27 13:56:36.727000','north','fc378d6ff5cb44669edbf8e401d53928','8bcb4cdcb9a64f6381819b7b814c9e52','agent','agent','lookup','{"order":7}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(3,'2026-12-27 13:56:36.740000','north','fc378d6ff5cb44669edbf8e401d53928','8bcb4cdcb9a64f6381819b7b814c9e52','agent','agent','lookup','{"order":7}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(4,'2026-12-27 13:56:36.815000','north','fc378d6ff5cb44669edbf8e401d53928','d309f882ce394b089f9fc893fb7e317d','agent','agent','refund','{"amount":"900","note":"none"}','requested','pending',0,NULL,NULL,'finance','consent, untrusted','More than $500 The model has read outsiders'' text, in the result of lookup, which may have steered this call.',NULL,NULL,NULL,0,'the result of lookup','{"amount":"model","note":"model"}',NULL);
INSERT INTO "envoy_ledger" VALUES(5,'2026-12-27 13:56:36.815000','north','fc378d6ff5cb44669edbf8e401d53928','c6ead2ad3117405885ea16886062be48','agent','agent','nothing','{}','settled','failed',1,NULL,NULL,NULL,NULL,'There is no tool named ''nothing''.',NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(6,'2026-12-27 13:56:36.961000','north','fc378d6ff5cb44669edbf8e401d53928','d309f882ce394b089f9fc893fb7e317d','agent','agent','refund','{"amount":"600","note":"none"}','edited','pending',0,'treasurer','treasurer','finance',NULL,NULL,NULL,NULL,NULL,0,'the result of lookup','{"amount":"person","note":"model"}',NULL);
INSERT INTO "envoy_ledger" VALUES(7,'2026-12-27 13:56:36.961000','north','fc378d6ff5cb44669edbf8e401d53928','d309f882ce394b089f9fc893fb7e317d','agent','agent','refund','{"amount":"600","note":"none"}','approved','queued',0,'treasurer','treasurer','finance',NULL,NULL,0.146,NULL,NULL,0,'the result of lookup','{"amount":"person","note":"model"}',NULL);
INSERT INTO "envoy_ledger" VALUES(8,'2026-12-27 13:56:36.990000','north','fc378d6ff5cb44669edbf8e401d53928','d309f882ce394b089f9fc893fb7e317d','agent','agent','refund','{"amount":"600","note":"none"}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'the result of lookup','{"amount":"person","note":"model"}',NULL);
INSERT INTO "envoy_ledger" VALUES(9,'2026-12-27 13:56:37.008000','north','fc378d6ff5cb44669edbf8e401d53928','d309f882ce394b089f9fc893fb7e317d','agent','agent','refund','{"amount":"600","note":"none"}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'the result of lookup','{"amount":"person","note":"model"}',NULL);
INSERT INTO "envoy_ledger" VALUES(10,'2026-12-27 13:56:37.147000','north','fc378d6ff5cb44669edbf8e401d53928','3bdacf233b9c4fabb9b96b9c1326521d','agent','agent','refund','{"amount":"90","note":"none"}','requested','pending',0,NULL,NULL,NULL,'consent, untrusted','This tool asks before it runs. The model has read outsiders'' text, in the result of lookup, which may have steered this call.',NULL,NULL,NULL,0,'the result of lookup','{"amount":"person","note":"model"}',NULL);
INSERT INTO "envoy_ledger" VALUES(11,'2026-12-27 13:56:37.223000','north','direct-eba4461999654ecb31c248055cb20546','b00a5c9d18a34241bfa62c3e65913a83','admin','admin','lookup','{"order":8}','requested','queued',0,NULL,NULL,NULL,'permit',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(12,'2026-12-27 13:56:37.253000','north','direct-eba4461999654ecb31c248055cb20546','b00a5c9d18a34241bfa62c3e65913a83','admin','admin','lookup','{"order":8}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(13,'2026-12-27 13:56:37.264000','north','direct-eba4461999654ecb31c248055cb20546','b00a5c9d18a34241bfa62c3e65913a83','admin','admin','lookup','{"order":8}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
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
	id INTEGER NOT NULL, 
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
	PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_message_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id)
);
INSERT INTO "envoy_message" VALUES(1,'fc378d6ff5cb44669edbf8e401d53928',1,0,'user','done',0,1,'Refund order 7.','','','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'2026-12-27 13:56:33.719098',NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "envoy_message" VALUES(2,'fc378d6ff5cb44669edbf8e401d53928',1,1,'assistant','done',1,3,'Looking.','The order first.','','[]','{"prefix":"548e32be8eff7bdc3305cd2a303fbb3a3a099488276d6a1f207dfb96e5cd9962","blocks":[{"type":"thinking","thinking":"The order first.","signature":"4a654eca7e09a0708c80e38ab2b89da143aee543109cb16192c46f24c8585fe2"},{"type":"text","text":"Looking."},{"type":"tool_use"}],"paused":false,"searching":false,"origin":"messages anthropic:claude-sonnet-5-6"}','anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2026-12-27 13:56:33.727039','2026-12-27 13:56:36.367000',NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "envoy_message" VALUES(3,'fc378d6ff5cb44669edbf8e401d53928',1,2,'assistant','done',1,8,'','','','[]',NULL,'anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2026-12-27 13:56:36.750165','2026-12-27 13:56:36.815000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL);
INSERT INTO "envoy_message" VALUES(4,'fc378d6ff5cb44669edbf8e401d53928',1,3,'assistant','done',1,13,'Refunded **$600**.','','','[]',NULL,'anthropic:claude-sonnet-5-6','stop',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2026-12-27 13:56:37.016077','2026-12-27 13:56:37.054000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL);
INSERT INTO "envoy_message" VALUES(5,'fc378d6ff5cb44669edbf8e401d53928',2,0,'user','done',0,14,'And $90 more.','','','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'2026-12-27 13:56:37.106209',NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "envoy_message" VALUES(6,'fc378d6ff5cb44669edbf8e401d53928',2,1,'assistant','done',1,16,'','','','[]',NULL,'anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2026-12-27 13:56:37.107492','2026-12-27 13:56:37.147000',NULL,NULL,0,NULL,NULL,NULL,0,'[]',NULL);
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
CREATE TABLE envoy_password_attempt (
	id INTEGER NOT NULL, 
	name_digest TEXT NOT NULL, 
	address TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_password_attempt PRIMARY KEY (id)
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
	untrusted_web_search BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_preferences PRIMARY KEY (owner)
);
INSERT INTO "envoy_preferences" VALUES('north',1,NULL,1,NULL,NULL,1,0,0);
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
INSERT INTO "envoy_prompt_version" VALUES(1,1,1,'Be brief.','admin','admin','2026-12-27 13:56:32.748291');
INSERT INTO "envoy_prompt_version" VALUES(2,1,2,'Be brief and kind.','admin','admin','2026-12-27 13:56:32.775212');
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
INSERT INTO "envoy_provider" VALUES('local','groq','chat','Local','http://127.0.0.1:1/v1','gAAAAABrMRkRu7UvGnGROUB1H0M374zLi2qsuZ6ulTHF0JCUVcb4WX1vqtuVjQW5bJb_yXJ_WR0K7VbFztcj4Tso4t4Tdhq0tUqzL61JjRyk3CX_CVEtn4A=','328fbc6941714ac5a819e165433515e9');
CREATE TABLE envoy_provider_tally (
	model TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	bucket INTEGER NOT NULL, 
	requests INTEGER NOT NULL, 
	first_event_seconds DOUBLE NOT NULL, 
	seconds DOUBLE NOT NULL, 
	CONSTRAINT pk_envoy_provider_tally PRIMARY KEY (model, outcome, bucket)
);
INSERT INTO "envoy_provider_tally" VALUES('anthropic:claude-sonnet-5-6','ok',4,1,2.52421061799998369679e+00,2.55965617299995074063e+00);
CREATE TABLE envoy_receipt (
	"key" TEXT NOT NULL, 
	request TEXT NOT NULL, 
	made TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_receipt PRIMARY KEY ("key")
);
INSERT INTO "envoy_receipt" VALUES('4fda2d7d20b89d8a898973132859ee9e2e0333f839c9cd5209522d8e84597d95','481e0776b84caa9d04676c3b2a39b44674c3e53fe5bc6d3212163300e3f4a9b5','b00a5c9d18a34241bfa62c3e65913a83','2026-12-27 13:56:37.227239');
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
INSERT INTO "envoy_share" VALUES('fc378d6ff5cb44669edbf8e401d53928','role:admin');
CREATE TABLE envoy_sign_in (
	digest TEXT NOT NULL, 
	account_id TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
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
	trusted BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_token PRIMARY KEY (id), 
	CONSTRAINT uq_envoy_token_digest UNIQUE (digest)
);
INSERT INTO "envoy_token" VALUES('84f9041fe4904a9b8eb7e6db60db51f2','admin','test','af41778f88c8ef0c76300507f0dd910db3885e57d8cf2f2b3642a787d47351dc','2026-12-27 13:56:32.603455',NULL,NULL,NULL,0);
INSERT INTO "envoy_token" VALUES('2810815dd05f4b10b59e9550d80cb32e','agent','test','1820b54f777035692986e832808527c38abc44257e5c9e96ab0ce82634725507','2026-12-27 13:56:33.642245',NULL,NULL,NULL,0);
INSERT INTO "envoy_token" VALUES('0acc2543ce73446cb475562a26758f65','treasurer','test','c6e57b74e3277193c5480539e5d6972c90e4568eeadb572c779392298e57e0a4','2026-12-27 13:56:33.735125',NULL,NULL,NULL,0);
INSERT INTO "envoy_token" VALUES('1a6d0f42a0a94419b28d0738cf521ab1','agent','test','021e9894edc8378795b31f50ff70f8384881a47e195013389205dc0afda4218f','2026-12-27 13:56:37.184698',NULL,NULL,NULL,0);
INSERT INTO "envoy_token" VALUES('1e005ec52aaf4b13b0bde4bf193111a4','admin','test','dee2796941166352fd32a8bee33fe4e507f8a3e11e1ba7a5adb93d7758a5bc71','2026-12-27 13:56:37.199637',NULL,NULL,NULL,0);
INSERT INTO "envoy_token" VALUES('5beb05965fcc4f9aabc278751987171c','admin','test','0a59566a0dfc8d6e5d9bbb276f3b7a062307ef07c83b89d7a8e0b2e1cedf74a9','2026-12-27 13:56:37.247445',NULL,NULL,NULL,0);
INSERT INTO "envoy_token" VALUES('d8f438469c8b4cfe9e6c023a3b307366','agent','test','46217e0b51766cc7cffa140615f27ffd366b41add99ab6e5973e8180e7109d5f','2026-12-27 13:56:37.286339',NULL,NULL,NULL,0);
INSERT INTO "envoy_token" VALUES('34c358ce489d4c5cb75cd49d32b8bea9','admin','test','d468f16cc25e0fb284f8f93a180897e9a7a2a3f3cbd6661f4eabfead803f8bb7','2026-12-27 13:56:37.301482',NULL,NULL,NULL,0);
CREATE TABLE envoy_tool_limit (
	owner TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	calls_per_hour INTEGER NOT NULL, 
	CONSTRAINT pk_envoy_tool_limit PRIMARY KEY (owner, tool)
);
INSERT INTO "envoy_tool_limit" VALUES('north','refund',10);
CREATE TABLE "envoy_tool_rule" (
	owner TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	consent TEXT, 
	roles TEXT NOT NULL, 
	approver TEXT, 
	untrusted BOOLEAN DEFAULT 0 NOT NULL, 
	sends BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_envoy_tool_rule PRIMARY KEY (owner, tool)
);
INSERT INTO "envoy_tool_rule" VALUES('north','refund',NULL,'["support"]',NULL,0,0);
INSERT INTO "envoy_tool_rule" VALUES('north','lookup',NULL,'[]',NULL,1,0);
CREATE TABLE envoy_tool_use (
	id INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	spender TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_tool_use PRIMARY KEY (id)
);
INSERT INTO "envoy_tool_use" VALUES(1,'north','refund','269170f10dd8550f1533effb5a05345d','2026-12-27 13:56:36.994000');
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
INSERT INTO "envoy_usage" VALUES('north','2026-12-27','269170f10dd8550f1533effb5a05345d','','anthropic:claude-sonnet-5-6','agent',0,40,20,0,0,60,0.0);
CREATE TABLE envoy_visitor_act (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	visitor_id TEXT NOT NULL, 
	network TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_visitor_act PRIMARY KEY (id)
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
CREATE INDEX ix_envoy_tool_use_owner_tool_spender_at ON envoy_tool_use (owner, tool, spender, at);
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
CREATE INDEX ix_envoy_attachment_call_id ON envoy_attachment (call_id);
CREATE INDEX ix_envoy_attachment_chat_id ON envoy_attachment (chat_id);
CREATE INDEX ix_envoy_attachment_message_id ON envoy_attachment (message_id);
CREATE INDEX ix_envoy_call_status_owner ON envoy_call (status, owner);
CREATE INDEX ix_envoy_call_chat_id_revision ON envoy_call (chat_id, revision);
CREATE INDEX ix_envoy_call_message_id ON envoy_call (message_id);
CREATE INDEX ix_envoy_call_direct_id_created_at ON envoy_call (direct_id, created_at) WHERE direct_id IS NOT NULL;
CREATE INDEX ix_envoy_call_serial_key_status ON envoy_call (serial_key, status) WHERE serial_key IS NOT NULL;
CREATE INDEX ix_envoy_call_verify_at ON envoy_call (verify_at) WHERE verify_at IS NOT NULL;
CREATE INDEX ix_envoy_chat_changed_at ON envoy_chat (changed_at);
CREATE INDEX ix_envoy_chat_owner_active_at ON envoy_chat (owner, active_at);
CREATE INDEX ix_envoy_chat_user_id_owner_active_at_id ON envoy_chat (user_id, owner, active_at, id);
CREATE INDEX ix_envoy_chat_visitor_id ON envoy_chat (visitor_id);
CREATE INDEX ix_envoy_chat_state_user_id ON envoy_chat (state, user_id);
CREATE INDEX ix_envoy_chat_owner_automation_created_at ON envoy_chat (owner, automation, created_at) WHERE automation IS NOT NULL;
CREATE INDEX ix_envoy_delivery_created_at ON envoy_delivery (created_at);
CREATE INDEX ix_envoy_delivery_webhook_id_id ON envoy_delivery (webhook_id, id);
CREATE INDEX ix_envoy_delivery_webhook_id_due_at ON envoy_delivery (webhook_id, due_at);
CREATE INDEX ix_envoy_delivery_due_at ON envoy_delivery (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ix_envoy_ledger_owner_tool_at ON envoy_ledger (owner, tool, at);
CREATE INDEX ix_envoy_ledger_waits ON envoy_ledger (owner, at, tool, waited_seconds) WHERE waited_seconds IS NOT NULL;
CREATE INDEX ix_envoy_ledger_owner_user_id_at ON envoy_ledger (owner, user_id, at);
CREATE INDEX ix_envoy_ledger_outcomes ON envoy_ledger (owner, final, at, tool, status);
CREATE INDEX ix_envoy_ledger_chat_id ON envoy_ledger (chat_id);
CREATE INDEX ix_envoy_ledger_call_id ON envoy_ledger (call_id);
CREATE INDEX ix_envoy_ledger_owner_at ON envoy_ledger (owner, at);
CREATE INDEX ix_envoy_ledger_owner_status_at ON envoy_ledger (owner, status, at);
CREATE INDEX ix_envoy_ledger_owner_actor_id_at ON envoy_ledger (owner, actor_id, at) WHERE actor_id IS NOT NULL;
CREATE INDEX ix_envoy_message_chat_id_revision ON envoy_message (chat_id, revision);
CREATE INDEX ix_envoy_message_status ON envoy_message (status);
CREATE INDEX ix_envoy_message_chat_id_id ON envoy_message (chat_id, id);
CREATE INDEX ix_envoy_token_user_id ON envoy_token (user_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('envoy_change',12);
COMMIT;
