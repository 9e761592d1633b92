BEGIN TRANSACTION;
CREATE TABLE envoy_account (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	roles TEXT NOT NULL, 
	is_active BOOLEAN NOT NULL, 
	revision INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_account PRIMARY KEY (id)
);
INSERT INTO "envoy_account" VALUES('sample','sample','scrypt:32768:8:1$vseRyeQYsAM5NCYG$2eb8f6d4479eefc1a8a977ea1f2f66927f78c7190133517e21bede182f650cb1295befe193064dde0d05b0fc0ad3c5e7829b748c8926c95aa8f8d2e0c4de4ad9','["admin"]',1,1,'2026-12-25 09:17:53.809926');
CREATE TABLE envoy_alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT envoy_alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "envoy_alembic_version" VALUES('0001');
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
	daily_tokens INTEGER, 
	CONSTRAINT pk_envoy_assistant PRIMARY KEY (owner, "key"), 
	CONSTRAINT uq_envoy_assistant_public_id UNIQUE (public_id)
);
INSERT INTO "envoy_assistant" VALUES('north','helper','helper','',NULL,'["tone"]','desk','["Hello"]','[]',0,'FseCVNhPiRbDd8hke1XfDw',200000);
CREATE TABLE envoy_attachment (
	id TEXT NOT NULL, 
	chat_id TEXT NOT NULL, 
	message_id INTEGER, 
	call_id TEXT, 
	position INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_envoy_attachment PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_attachment_call_id FOREIGN KEY(call_id) REFERENCES envoy_call (id), 
	CONSTRAINT fk_envoy_attachment_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id), 
	CONSTRAINT fk_envoy_attachment_message_id FOREIGN KEY(message_id) REFERENCES envoy_message (id)
);
INSERT INTO "envoy_attachment" VALUES('54828f684e324cbe8de0e1d2bcad5ded','62cf8a95490c42febc7f637446427469',1,NULL,0,'note.txt','text/plain',7,X'4772C3BCC39F65');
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
CREATE TABLE envoy_call (
	id TEXT NOT NULL, 
	chat_id TEXT NOT NULL, 
	message_id INTEGER NOT NULL, 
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
	CONSTRAINT pk_envoy_call PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_call_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id), 
	CONSTRAINT fk_envoy_call_message_id FOREIGN KEY(message_id) REFERENCES envoy_message (id)
);
INSERT INTO "envoy_call" VALUES('53eab9ba17dd4134bb5469c62daed961','62cf8a95490c42febc7f637446427469',2,0,5,'north','agent','agent','toolu_861254894b96b8a7ae9f','lookup','host','read',0,0,0,'{"order": 7}','{"order":7}','{"order":7}',1,0,NULL,'ok','[]',0,'[]',NULL,NULL,'{"order":7}','{"order": 7}',NULL,NULL,NULL,'2026-12-25 09:18:12.379681',NULL,'2026-12-25 09:18:12.647000','2026-12-25 09:18:12.730000',NULL,NULL,0);
INSERT INTO "envoy_call" VALUES('6b24782e2abe488cbb64c24cfef62d6f','62cf8a95490c42febc7f637446427469',3,0,10,'north','agent','agent','toolu_c338ee58c573586ce7f8','refund','host','write',0,0,0,'{"amount": 900}','{"amount":"600","note":"none"}','{"amount":"600","note":"none"}',2,1,NULL,'ok','[{"reason":"More than $500","approver":"finance","rule":"consent"}]',1,'[]',NULL,NULL,'{"refunded":"600"}','{"refunded": "600"}',NULL,NULL,NULL,'2026-12-25 09:18:13.132081','2026-12-25 09:18:13.035000','2026-12-25 09:18:13.465000','2026-12-25 09:18:13.564000',NULL,NULL,0);
INSERT INTO "envoy_call" VALUES('80c4004c56ac481491daf92db4424ba8','62cf8a95490c42febc7f637446427469',3,1,7,'north','agent','agent','toolu_5ce4ed54a4b18fbdc7e1','nothing',NULL,'write',0,0,0,'{}',NULL,'{}',1,0,NULL,'failed','[]',0,'[]',NULL,NULL,'{"error":"There is no tool named ''nothing''.","type":"unknown_tool"}','{"error": "There is no tool named ''nothing''.", "type": "unknown_tool"}',NULL,NULL,NULL,'2026-12-25 09:18:13.150117',NULL,NULL,'2026-12-25 09:18:13.035000',NULL,NULL,0);
INSERT INTO "envoy_call" VALUES('9f0e59aeedc74c86b2235c2f23894c1c','62cf8a95490c42febc7f637446427469',6,0,15,'north','agent','agent','toolu_db757a7850686eb1ac8e','refund','host','write',0,0,0,'{"amount": 90}','{"amount":"90","note":"none"}','{"amount":"90","note":"none"}',1,0,NULL,'pending','[{"reason":"This tool asks before it runs.","approver":null,"rule":"consent"}]',0,'[]',NULL,NULL,NULL,'',NULL,NULL,NULL,'2026-12-25 09:18:14.343533','2026-12-25 09:18:14.286000',NULL,NULL,NULL,NULL,0);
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
INSERT INTO "envoy_change" VALUES(1,'north','2026-12-25 09:17:50.917901','admin','admin','prompt','tone','created',1,NULL,'{"description":"","archived":false,"body":"Be brief."}');
INSERT INTO "envoy_change" VALUES(2,'north','2026-12-25 09:17:51.121163','admin','admin','prompt','tone','edited',2,'{"description":"","archived":false,"body":"Be brief."}','{"description":"House style","archived":false,"body":"Be brief and kind."}');
INSERT INTO "envoy_change" VALUES(3,'north','2026-12-25 09:17:51.226827','admin','admin','toolset','desk','created',NULL,NULL,'{"description":"Orders.","tools":[],"include":["test","basics"],"roles":[]}');
INSERT INTO "envoy_change" VALUES(4,'north','2026-12-25 09:17:51.377782','admin','admin','rule','refund','set',NULL,NULL,'{"consent":null,"roles":["support"],"approver":null}');
INSERT INTO "envoy_change" VALUES(5,'north','2026-12-25 09:17:51.514603','admin','admin','assistant','helper','created',NULL,NULL,'{"name":"helper","description":"","model":null,"prompts":["tone"],"toolset":"desk","openers":["Hello"],"roles":[],"public":false,"daily_tokens":200000}');
CREATE TABLE envoy_chat (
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
	CONSTRAINT pk_envoy_chat PRIMARY KEY (id)
);
INSERT INTO "envoy_chat" VALUES('62cf8a95490c42febc7f637446427469','north','agent',NULL,'agent','api','Refund order 7.','anthropic:claude-sonnet-5-6','desk','helper','[2]','',0,'{}','waiting',0,15,0,'2026-12-25 09:18:14.286000','2026-12-25 09:17:53.962284','2026-12-25 09:18:14.286000');
CREATE TABLE envoy_chore (
	name TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_chore PRIMARY KEY (name)
);
INSERT INTO "envoy_chore" VALUES('tidy','2026-12-25 09:19:12.129000');
INSERT INTO "envoy_chore" VALUES('retention','2026-12-25 09:19:12.526000');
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
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_decision PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_decision_call_id FOREIGN KEY(call_id) REFERENCES envoy_call (id)
);
INSERT INTO "envoy_decision" VALUES(1,'6b24782e2abe488cbb64c24cfef62d6f','treasurer','treasurer','finance',2,1,1,'','2026-12-25 09:18:13.354000');
CREATE TABLE envoy_delivery (
	id INTEGER NOT NULL, 
	webhook_id TEXT NOT NULL, 
	message_id TEXT NOT NULL, 
	type TEXT NOT NULL, 
	payload TEXT, 
	status TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	due_at DATETIME, 
	problem TEXT, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_delivery PRIMARY KEY (id), 
	CONSTRAINT fk_envoy_delivery_webhook_id FOREIGN KEY(webhook_id) REFERENCES envoy_webhook (id) ON DELETE CASCADE
);
CREATE TABLE envoy_ledger (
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
	waited_seconds DOUBLE
);
INSERT INTO "envoy_ledger" VALUES(1,'2026-12-25 09:18:12.296000','north','62cf8a95490c42febc7f637446427469','53eab9ba17dd4134bb5469c62daed961','agent','agent','lookup','{"order":7}','requested','queued',0,NULL,NULL,NULL,'permit',NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(2,'2026-12-25 09:18:12.647000','north','62cf8a95490c42febc7f637446427469','53eab9ba17dd4134bb5469c62daed961','agent','agent','lookup','{"order":7}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(3,'2026-12-25 09:18:12.730000','north','62cf8a95490c42febc7f637446427469','53eab9ba17dd4134bb5469c62daed961','agent','agent','lookup','{"order":7}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(4,'2026-12-25 09:18:13.035000','north','62cf8a95490c42febc7f637446427469','6b24782e2abe488cbb64c24cfef62d6f','agent','agent','refund','{"amount":"900","note":"none"}','requested','pending',0,NULL,NULL,'finance','consent','More than $500',NULL);
INSERT INTO "envoy_ledger" VALUES(5,'2026-12-25 09:18:13.035000','north','62cf8a95490c42febc7f637446427469','80c4004c56ac481491daf92db4424ba8','agent','agent','nothing','{}','settled','failed',1,NULL,NULL,NULL,NULL,'There is no tool named ''nothing''.',NULL);
INSERT INTO "envoy_ledger" VALUES(6,'2026-12-25 09:18:13.354000','north','62cf8a95490c42febc7f637446427469','6b24782e2abe488cbb64c24cfef62d6f','agent','agent','refund','{"amount":"600","note":"none"}','edited','pending',0,'treasurer','treasurer','finance',NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(7,'2026-12-25 09:18:13.354000','north','62cf8a95490c42febc7f637446427469','6b24782e2abe488cbb64c24cfef62d6f','agent','agent','refund','{"amount":"600","note":"none"}','approved','queued',0,'treasurer','treasurer','finance',NULL,NULL,0.319);
INSERT INTO "envoy_ledger" VALUES(8,'2026-12-25 09:18:13.465000','north','62cf8a95490c42febc7f637446427469','6b24782e2abe488cbb64c24cfef62d6f','agent','agent','refund','{"amount":"600","note":"none"}','started','running',0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(9,'2026-12-25 09:18:13.564000','north','62cf8a95490c42febc7f637446427469','6b24782e2abe488cbb64c24cfef62d6f','agent','agent','refund','{"amount":"600","note":"none"}','settled','ok',1,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "envoy_ledger" VALUES(10,'2026-12-25 09:18:14.286000','north','62cf8a95490c42febc7f637446427469','9f0e59aeedc74c86b2235c2f23894c1c','agent','agent','refund','{"amount":"90","note":"none"}','requested','pending',0,NULL,NULL,NULL,'consent','This tool asks before it runs.',NULL);
CREATE TABLE envoy_member (
	owner TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	CONSTRAINT pk_envoy_member PRIMARY KEY (owner, user_id)
);
INSERT INTO "envoy_member" VALUES('north','admin');
INSERT INTO "envoy_member" VALUES('north','operator');
INSERT INTO "envoy_member" VALUES('north','agent');
INSERT INTO "envoy_member" VALUES('north','treasurer');
CREATE TABLE envoy_message (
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
	CONSTRAINT fk_envoy_message_chat_id FOREIGN KEY(chat_id) REFERENCES envoy_chat (id)
);
INSERT INTO "envoy_message" VALUES(1,'62cf8a95490c42febc7f637446427469',1,0,'user','done',0,1,'Refund order 7.','','','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'2026-12-25 09:17:54.201002',NULL,NULL,NULL,0);
INSERT INTO "envoy_message" VALUES(2,'62cf8a95490c42febc7f637446427469',1,1,'assistant','done',1,3,'Looking.','The order first.','','[]','{"prefix":"548e32be8eff7bdc3305cd2a303fbb3a3a099488276d6a1f207dfb96e5cd9962","blocks":[{"type":"thinking","thinking":"The order first.","signature":"4a654eca7e09a0708c80e38ab2b89da143aee543109cb16192c46f24c8585fe2"},{"type":"text","text":"Looking."},{"type":"tool_use"}],"paused":false,"searching":false,"origin":"messages anthropic:claude-sonnet-5-6"}','anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2026-12-25 09:17:54.255027','2026-12-25 09:18:12.296000',NULL,NULL,0);
INSERT INTO "envoy_message" VALUES(3,'62cf8a95490c42febc7f637446427469',1,2,'assistant','done',1,7,'','','','[]',NULL,'anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2026-12-25 09:18:12.766759','2026-12-25 09:18:13.035000',NULL,NULL,0);
INSERT INTO "envoy_message" VALUES(4,'62cf8a95490c42febc7f637446427469',1,3,'assistant','done',1,12,'Refunded **$600**.','','','[]',NULL,'anthropic:claude-sonnet-5-6','stop',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2026-12-25 09:18:13.595259','2026-12-25 09:18:13.781000',NULL,NULL,0);
INSERT INTO "envoy_message" VALUES(5,'62cf8a95490c42febc7f637446427469',2,0,'user','done',0,13,'And $90 more.','','','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,NULL,'2026-12-25 09:18:14.079642',NULL,NULL,NULL,0);
INSERT INTO "envoy_message" VALUES(6,'62cf8a95490c42febc7f637446427469',2,1,'assistant','done',1,15,'','','','[]',NULL,'anthropic:claude-sonnet-5-6','tool_calls',NULL,NULL,NULL,NULL,0,10,5,0,0,NULL,'2026-12-25 09:18:14.092770','2026-12-25 09:18:14.286000',NULL,NULL,0);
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
CREATE TABLE envoy_preferences (
	owner TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	approval_expiry_seconds INTEGER, 
	assistants_only BOOLEAN NOT NULL, 
	chat_retention_days INTEGER, 
	ledger_retention_days INTEGER, 
	CONSTRAINT pk_envoy_preferences PRIMARY KEY (owner)
);
INSERT INTO "envoy_preferences" VALUES('north',1,NULL,1,NULL,NULL);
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
	alive_until DATETIME NOT NULL, 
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
INSERT INTO "envoy_prompt_version" VALUES(1,1,1,'Be brief.','admin','admin','2026-12-25 09:17:50.930434');
INSERT INTO "envoy_prompt_version" VALUES(2,1,2,'Be brief and kind.','admin','admin','2026-12-25 09:17:51.141737');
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
INSERT INTO "envoy_provider" VALUES('local','groq','chat','Local','http://127.0.0.1:1/v1','gAAAAABrLjS_ja1tdPubuWO6wfhUgGYgQ8y-dPThZh7g0wsVWfirEUwAy3mXV7MjMybs-yo1CID1eV0anw5r884redYOp4Np2JWW5p_z-YNn1JbGis1FrWY=','5194f98e91094f34bd5d114535a1a15c');
CREATE TABLE envoy_sign_in (
	digest TEXT NOT NULL, 
	account_id TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_sign_in PRIMARY KEY (digest), 
	CONSTRAINT fk_envoy_sign_in_account_id FOREIGN KEY(account_id) REFERENCES envoy_account (id)
);
CREATE TABLE envoy_token (
	id TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	label TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_token PRIMARY KEY (id), 
	CONSTRAINT uq_envoy_token_digest UNIQUE (digest)
);
INSERT INTO "envoy_token" VALUES('22f868298a6f41ec9937bce8ba1ad43d','admin','test','cd1bafb23bfcb3a1186fe5e2a4bd499b82625e7faaaee4c21b70e57c8ee38751','2026-12-25 09:17:50.652423');
INSERT INTO "envoy_token" VALUES('46a3793f02694921ba89da96957ff60f','agent','test','94678452242ac9244f3f06aadf719cee92f94b2e4283bd7e111677d4787b1595','2026-12-25 09:17:53.826012');
INSERT INTO "envoy_token" VALUES('f64052ac2edc4f97b9c2a7db60a16f3a','treasurer','test','804331883c7c8671e9d3a4b5d355a5b3420c3cf610b74b81c8b2fb2120e744fa','2026-12-25 09:17:54.327327');
INSERT INTO "envoy_token" VALUES('a46f3d6d7f104b289f532ade9f6c7bf0','admin','test','09967a6a021915f96d953a775955ad1fde1ac889e75fce598031580afdae37ba','2026-12-25 09:18:14.393642');
CREATE TABLE envoy_tool_limit (
	owner TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	calls_per_hour INTEGER NOT NULL, 
	CONSTRAINT pk_envoy_tool_limit PRIMARY KEY (owner, tool)
);
INSERT INTO "envoy_tool_limit" VALUES('north','refund',10);
CREATE TABLE envoy_tool_rule (
	owner TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	consent TEXT, 
	roles TEXT NOT NULL, 
	approver TEXT, 
	CONSTRAINT pk_envoy_tool_rule PRIMARY KEY (owner, tool)
);
INSERT INTO "envoy_tool_rule" VALUES('north','refund',NULL,'["support"]',NULL);
CREATE TABLE envoy_tool_use (
	id INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	spender TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_tool_use PRIMARY KEY (id)
);
INSERT INTO "envoy_tool_use" VALUES(1,'north','refund','269170f10dd8550f1533effb5a05345d','2026-12-25 09:18:13.489000');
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
INSERT INTO "envoy_usage" VALUES('north','2026-12-25','269170f10dd8550f1533effb5a05345d','','anthropic:claude-sonnet-5-6','agent',0,40,20,0,0,60,0.0);
CREATE TABLE envoy_visitor_act (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	visitor_id TEXT NOT NULL, 
	network TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_visitor_act PRIMARY KEY (id)
);
CREATE TABLE envoy_webhook (
	id TEXT NOT NULL, 
	owner TEXT, 
	url TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	sealed_secret TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_envoy_webhook PRIMARY KEY (id)
);
CREATE INDEX ix_envoy_change_owner_id ON envoy_change (owner, id);
CREATE INDEX ix_envoy_chat_changed_at ON envoy_chat (changed_at);
CREATE INDEX ix_envoy_chat_owner_active_at ON envoy_chat (owner, active_at);
CREATE INDEX ix_envoy_chat_state_user_id ON envoy_chat (state, user_id);
CREATE INDEX ix_envoy_chat_user_id_owner_active_at_id ON envoy_chat (user_id, owner, active_at, id);
CREATE INDEX ix_envoy_chat_visitor_id ON envoy_chat (visitor_id);
CREATE INDEX ix_envoy_ledger_call_id ON envoy_ledger (call_id);
CREATE INDEX ix_envoy_ledger_chat_id ON envoy_ledger (chat_id);
CREATE INDEX ix_envoy_ledger_outcomes ON envoy_ledger (owner, final, at, tool, status);
CREATE INDEX ix_envoy_ledger_owner_actor_id_at ON envoy_ledger (owner, actor_id, at) WHERE actor_id IS NOT NULL;
CREATE INDEX ix_envoy_ledger_owner_at ON envoy_ledger (owner, at);
CREATE INDEX ix_envoy_ledger_owner_status_at ON envoy_ledger (owner, status, at);
CREATE INDEX ix_envoy_ledger_owner_tool_at ON envoy_ledger (owner, tool, at);
CREATE INDEX ix_envoy_ledger_owner_user_id_at ON envoy_ledger (owner, user_id, at);
CREATE INDEX ix_envoy_ledger_waits ON envoy_ledger (owner, at, tool, waited_seconds) WHERE waited_seconds IS NOT NULL;
CREATE INDEX ix_envoy_password_attempt_address ON envoy_password_attempt (address);
CREATE INDEX ix_envoy_password_attempt_at ON envoy_password_attempt (at);
CREATE INDEX ix_envoy_token_user_id ON envoy_token (user_id);
CREATE INDEX ix_envoy_tool_use_owner_tool_spender_at ON envoy_tool_use (owner, tool, spender, at);
CREATE INDEX ix_envoy_usage_forgotten ON envoy_usage (forgotten);
CREATE INDEX ix_envoy_usage_spender_owner_day ON envoy_usage (spender, owner, day);
CREATE INDEX ix_envoy_visitor_act_at ON envoy_visitor_act (at);
CREATE INDEX ix_envoy_visitor_act_network ON envoy_visitor_act (network);
CREATE INDEX ix_envoy_visitor_act_visitor_id ON envoy_visitor_act (visitor_id);
CREATE INDEX ix_envoy_delivery_created_at ON envoy_delivery (created_at);
CREATE INDEX ix_envoy_delivery_webhook_id_due_at ON envoy_delivery (webhook_id, due_at);
CREATE INDEX ix_envoy_delivery_webhook_id_id ON envoy_delivery (webhook_id, id);
CREATE INDEX ix_envoy_message_chat_id_id ON envoy_message (chat_id, id);
CREATE INDEX ix_envoy_message_chat_id_revision ON envoy_message (chat_id, revision);
CREATE INDEX ix_envoy_message_status ON envoy_message (status);
CREATE INDEX ix_envoy_sign_in_account_id ON envoy_sign_in (account_id);
CREATE INDEX ix_envoy_call_chat_id_revision ON envoy_call (chat_id, revision);
CREATE INDEX ix_envoy_call_message_id ON envoy_call (message_id);
CREATE INDEX ix_envoy_call_status_owner ON envoy_call (status, owner);
CREATE INDEX ix_envoy_attachment_call_id ON envoy_attachment (call_id);
CREATE INDEX ix_envoy_attachment_chat_id ON envoy_attachment (chat_id);
CREATE INDEX ix_envoy_attachment_message_id ON envoy_attachment (message_id);
CREATE INDEX ix_envoy_decision_call_id ON envoy_decision (call_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('envoy_change',5);
INSERT INTO "sqlite_sequence" VALUES('envoy_message',6);
INSERT INTO "sqlite_sequence" VALUES('envoy_ledger',10);
COMMIT;
