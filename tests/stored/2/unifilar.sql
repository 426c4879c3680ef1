BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0003');
CREATE TABLE artifacts (
	run_id VARCHAR(32) NOT NULL, 
	name VARCHAR(200) NOT NULL, 
	path TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	PRIMARY KEY (run_id, name), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "artifacts" VALUES('a6ead5dc4ffb','episodes.json','a6ead5dc4ffb/1/episodes.json',753);
INSERT INTO "artifacts" VALUES('a6ead5dc4ffb','agent.safetensors','a6ead5dc4ffb/1/agent.safetensors',2225);
INSERT INTO "artifacts" VALUES('956272e0cd9a','episodes.json','956272e0cd9a/1/episodes.json',753);
INSERT INTO "artifacts" VALUES('956272e0cd9a','agent.safetensors','956272e0cd9a/1/agent.safetensors',2225);
CREATE TABLE datasets (
	id VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	path TEXT NOT NULL, 
	inputs_path TEXT, 
	reading JSON NOT NULL, 
	preview JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE experiments (
	id VARCHAR(32) NOT NULL, 
	spec JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "experiments" VALUES('213c8570d3fc','{"version": 1, "kind": "experiment", "name": "Stored", "note": "", "seeds": 2, "base": {"method": "tabular", "input": "true-state", "environment": {"kind": "key-door", "map": "K.SD"}, "episodes": 200, "max_steps": 20, "evaluation": {"every": 1000, "recorded": 1}}, "variants": [{"name": "Maze", "settings": {}, "paper": {"mean": 1.0, "error": null}}, {"name": "Coin", "settings": {"environment": {"kind": "coin"}}, "paper": null}], "grid": {}}',1.79828542381599688522e+09);
CREATE TABLE metrics (
	id INTEGER NOT NULL, 
	run_id VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	step BIGINT NOT NULL, 
	value DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "metrics" VALUES(1,'a6ead5dc4ffb','return',0,-1.25);
INSERT INTO "metrics" VALUES(2,'a6ead5dc4ffb','return',1000,1.2);
INSERT INTO "metrics" VALUES(3,'a6ead5dc4ffb','q_loss',1000,1.13262822421879953693e-02);
INSERT INTO "metrics" VALUES(4,'a6ead5dc4ffb','return',2000,1.2);
INSERT INTO "metrics" VALUES(5,'a6ead5dc4ffb','q_loss',2000,6.33531834211526129543e-11);
INSERT INTO "metrics" VALUES(6,'956272e0cd9a','return',0,-1.52);
INSERT INTO "metrics" VALUES(7,'956272e0cd9a','return',1000,1.2);
INSERT INTO "metrics" VALUES(8,'956272e0cd9a','q_loss',1000,1.54740653179661451221e-02);
INSERT INTO "metrics" VALUES(9,'956272e0cd9a','return',2000,1.2);
INSERT INTO "metrics" VALUES(10,'956272e0cd9a','q_loss',2000,9.38421603900133861637e-11);
CREATE TABLE runs (
	id VARCHAR(32) NOT NULL, 
	spec JSON NOT NULL, 
	status VARCHAR(16) NOT NULL, 
	result JSON, 
	error TEXT, 
	stage TEXT, 
	progress DOUBLE, 
	attempt INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	lease_until DOUBLE, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('a6ead5dc4ffb','{"version": 1, "kind": "agent", "name": "Maze", "seed": 0, "method": "tabular", "input": "true-state", "episodes": 200, "steps": null, "max_steps": 20, "discount": null, "history": 2, "encoder": {"order": null, "offline_share": 0.5, "discretiser": null, "q_gradient": false, "hidden": 64, "learning_rate": 0.01, "updates": null}, "schedule": {"exploration_share": 0.5, "final_epsilon": 0.05, "updates": null, "learning_rate": 0.003, "environments": 16}, "evaluation": {"episodes": 100, "every": 1000, "curve_episodes": 10, "recorded": 1}, "environment": {"kind": "key-door", "layout": 1, "map": "K.SD", "view": "position", "slip": 0.0, "noise": 0.1}}','succeeded','{"version": 1, "kind": "agent", "input": "true-state", "mean_return": 1.2, "return_error": 0.0, "discounted_return": 1.16055611, "discount": 0.99, "episodes": 200, "steps": 2032, "encoder_episodes": 0, "every": 1000, "curve": [-1.25, 1.2, 1.2], "states": null, "warnings": [], "device": "cpu"}',NULL,NULL,NULL,1,0,1.7982854519479987621e+09,1.79828542382199168202e+09,1.7982854259390189648e+09,1.79828543194799876214e+09);
INSERT INTO "runs" VALUES('956272e0cd9a','{"version": 1, "kind": "agent", "name": "Maze", "seed": 1, "method": "tabular", "input": "true-state", "episodes": 200, "steps": null, "max_steps": 20, "discount": null, "history": 2, "encoder": {"order": null, "offline_share": 0.5, "discretiser": null, "q_gradient": false, "hidden": 64, "learning_rate": 0.01, "updates": null}, "schedule": {"exploration_share": 0.5, "final_epsilon": 0.05, "updates": null, "learning_rate": 0.003, "environments": 16}, "evaluation": {"episodes": 100, "every": 1000, "curve_episodes": 10, "recorded": 1}, "environment": {"kind": "key-door", "layout": 1, "map": "K.SD", "view": "position", "slip": 0.0, "noise": 0.1}}','succeeded','{"version": 1, "kind": "agent", "input": "true-state", "mean_return": 1.2, "return_error": 0.0, "discounted_return": 1.16055611, "discount": 0.99, "episodes": 200, "steps": 2051, "encoder_episodes": 0, "every": 1000, "curve": [-1.52, 1.2, 1.2], "states": null, "warnings": [], "device": "cpu"}',NULL,NULL,NULL,1,0,1.79828546253800368309e+09,1.79828542382199168202e+09,1.7982854374539837837e+09,1.79828544253800368308e+09);
INSERT INTO "runs" VALUES('4a0e765cb835','{"version": 1, "kind": "agent", "name": "Coin", "seed": 0, "method": "tabular", "input": "true-state", "episodes": 200, "steps": null, "max_steps": 20, "discount": null, "history": 2, "encoder": {"order": null, "offline_share": 0.5, "discretiser": null, "q_gradient": false, "hidden": 64, "learning_rate": 0.01, "updates": null}, "schedule": {"exploration_share": 0.5, "final_epsilon": 0.05, "updates": null, "learning_rate": 0.003, "environments": 16}, "evaluation": {"episodes": 100, "every": 1000, "curve_episodes": 10, "recorded": 1}, "environment": {"kind": "coin", "heads": 0.5}}','failed',NULL,'this environment offers no choice of actions, so it needs no agent','Starting',NULL,1,0,1.79828545737601184842e+09,1.79828542382199168202e+09,1798285432.01901,1.79828543737601184845e+09);
INSERT INTO "runs" VALUES('ca5a36a48ee8','{"version": 1, "kind": "agent", "name": "Coin", "seed": 1, "method": "tabular", "input": "true-state", "episodes": 200, "steps": null, "max_steps": 20, "discount": null, "history": 2, "encoder": {"order": null, "offline_share": 0.5, "discretiser": null, "q_gradient": false, "hidden": 64, "learning_rate": 0.01, "updates": null}, "schedule": {"exploration_share": 0.5, "final_epsilon": 0.05, "updates": null, "learning_rate": 0.003, "environments": 16}, "evaluation": {"episodes": 100, "every": 1000, "curve_episodes": 10, "recorded": 1}, "environment": {"kind": "coin", "heads": 0.5}}','failed',NULL,'this environment offers no choice of actions, so it needs no agent','Starting',NULL,1,0,1.7982854670699846744e+09,1.79828542382199168202e+09,1.79828544261199235916e+09,1.79828544706998467439e+09);
CREATE TABLE trials (
	run_id VARCHAR(32) NOT NULL, 
	experiment_id VARCHAR(32) NOT NULL, 
	arm INTEGER NOT NULL, 
	seed INTEGER NOT NULL, 
	PRIMARY KEY (run_id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	FOREIGN KEY(experiment_id) REFERENCES experiments (id) ON DELETE CASCADE
);
INSERT INTO "trials" VALUES('a6ead5dc4ffb','213c8570d3fc',0,0);
INSERT INTO "trials" VALUES('956272e0cd9a','213c8570d3fc',0,1);
INSERT INTO "trials" VALUES('4a0e765cb835','213c8570d3fc',1,0);
INSERT INTO "trials" VALUES('ca5a36a48ee8','213c8570d3fc',1,1);
CREATE INDEX runs_by_status ON runs (status, created_at);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX metrics_by_run ON metrics (run_id, id);
CREATE UNIQUE INDEX trials_by_experiment ON trials (experiment_id, arm, seed);
COMMIT;
