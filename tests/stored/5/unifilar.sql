BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0006');
CREATE TABLE analyses (
	run_id VARCHAR(32) NOT NULL, 
	subject_id VARCHAR(32) NOT NULL, 
	PRIMARY KEY (run_id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	FOREIGN KEY(subject_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "analyses" VALUES('285db95cefd55c32cc9fc2f0','16fbcb2db508');
CREATE TABLE artifacts (
	run_id VARCHAR(32) NOT NULL, 
	name VARCHAR(200) NOT NULL, 
	path TEXT NOT NULL, 
	size BIGINT NOT NULL, digest VARCHAR(64), 
	PRIMARY KEY (run_id, name), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "artifacts" VALUES('16fbcb2db508','encoder.safetensors','16fbcb2db508/1/encoder.safetensors',15572,'8f1c995036b5568542900a465d8137875113a7345a2b690dbfcbbaa1c732f871');
INSERT INTO "artifacts" VALUES('16fbcb2db508','machine.json','16fbcb2db508/1/machine.json',4331,'9ba4962e5a5bd7a14c2faf14d2c4acb57fe1b487a8caee95f439e74998e86640');
INSERT INTO "artifacts" VALUES('16fbcb2db508','examples.json','16fbcb2db508/1/examples.json',7900,'9f0fecb2fc68b8029e9efee627df9fb3bbf5a5b1165e8778941e750b046ea2d5');
INSERT INTO "artifacts" VALUES('16fbcb2db508','episodes.json','16fbcb2db508/1/episodes.json',19714,'e1f3ac95cec82cf29a4eddaa76ce5268520f660677da3b146bf1095f931cc807');
INSERT INTO "artifacts" VALUES('16fbcb2db508','bisimulation-reward.json','16fbcb2db508/1/bisimulation-reward.json',523,'d76210d37ddce5cee9abc1c54133f8e50f40ccf64d1bc84541c31bbf899fb068');
INSERT INTO "artifacts" VALUES('16fbcb2db508','bisimulation-predictive.json','16fbcb2db508/1/bisimulation-predictive.json',210,'99e5aa7e98342bf927a1f725e36584b57f8171c4143a12316eb7d6fa1719962f');
INSERT INTO "artifacts" VALUES('285db95cefd55c32cc9fc2f0','bisimulation-reward.json','285db95cefd55c32cc9fc2f0/1/bisimulation-reward.json',439,'93a74ea32103fb80d34990685d6846ca902313c9b60bcf9068c07611f16222dc');
INSERT INTO "artifacts" VALUES('285db95cefd55c32cc9fc2f0','merges.json','285db95cefd55c32cc9fc2f0/1/merges.json',558,'e5a4ba0ec23fc29ce09b76c5754c6c378ed5dacb3b0b0d2c31cbb587a9a7b4b3');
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
INSERT INTO "datasets" VALUES('f8121d58a85c3b72','log.csv',1249,'datasets/ff53d762410a51661ee871451da3292d587d85cbf7335d2fd5dd44029f75b04d',NULL,'{"format": "auto", "observation": null, "next_observation": null, "action": null, "reward": null, "episode": null, "step": null, "terminated": null, "truncated": null, "environment": null, "timing": "auto", "treat_as": "auto", "split": "auto", "starts": "auto"}','{"version": 1, "format": "table", "actions": {"count": 4, "commonest": ["left", "right", "down", "up"]}, "symbols": {"count": 3, "commonest": ["(0, 0)", "(0, 1)", "(0, 2)"]}, "episodes": 4, "steps": 40, "endings": 0, "numbers": 0, "environments": null, "columns": [{"name": "episode", "role": "episode"}, {"name": "action", "role": "action"}, {"name": "observation", "role": "observation"}, {"name": "reward", "role": "reward"}, {"name": "terminated", "role": "terminated"}], "first_steps": [{"episode": "1", "action": null, "observation": "(0, 1)", "reward": null, "terminated": false}, {"episode": "1", "action": "left", "observation": "(0, 0)", "reward": 0.5, "terminated": false}, {"episode": "1", "action": "down", "observation": "(0, 0)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "up", "observation": "(0, 0)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "up", "observation": "(0, 0)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "right", "observation": "(0, 1)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "right", "observation": "(0, 2)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "left", "observation": "(0, 1)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "left", "observation": "(0, 0)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "left", "observation": "(0, 0)", "reward": -0.1, "terminated": false}], "states": null, "discount": null, "notes": []}',1.79835433784401416777e+09);
CREATE TABLE experiments (
	id VARCHAR(32) NOT NULL, 
	spec JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE figures (
	run_id VARCHAR(32) NOT NULL, 
	states INTEGER, 
	earned DOUBLE, 
	PRIMARY KEY (run_id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "figures" VALUES('16fbcb2db508',5,1.3);
INSERT INTO "figures" VALUES('285db95cefd55c32cc9fc2f0',NULL,NULL);
CREATE TABLE installation (
	id VARCHAR(32) NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "installation" VALUES('3231db8c91ed4707');
CREATE TABLE log_lines (
	id INTEGER NOT NULL, 
	run_id VARCHAR(32) NOT NULL, 
	time DOUBLE NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "log_lines" VALUES(1,'16fbcb2db508',1.79835429901099205013e+09,'Attempt 1, on worker-1');
INSERT INTO "log_lines" VALUES(2,'16fbcb2db508',1.79835432004700756071e+09,'Collecting episodes');
INSERT INTO "log_lines" VALUES(3,'16fbcb2db508',1.79835432035901546482e+09,'Training the encoder');
INSERT INTO "log_lines" VALUES(4,'16fbcb2db508',1.79835432651098370551e+09,'Finding the states');
INSERT INTO "log_lines" VALUES(5,'16fbcb2db508',1.79835433385900259018e+09,'Checking the machine');
INSERT INTO "log_lines" VALUES(6,'16fbcb2db508',1.79835433427698469159e+09,'Computing bisimulation distances');
INSERT INTO "log_lines" VALUES(7,'16fbcb2db508',1.79835433473000979426e+09,'Playing the plans');
INSERT INTO "log_lines" VALUES(8,'16fbcb2db508',1.79835433479200887678e+09,'Succeeded');
INSERT INTO "log_lines" VALUES(9,'285db95cefd55c32cc9fc2f0',1.79835433545698213575e+09,'Attempt 1, on worker-1');
INSERT INTO "log_lines" VALUES(10,'285db95cefd55c32cc9fc2f0',1.79835433554798960684e+09,'Computing bisimulation distances');
INSERT INTO "log_lines" VALUES(11,'285db95cefd55c32cc9fc2f0',1.79835433664301490783e+09,'Merging states');
INSERT INTO "log_lines" VALUES(12,'285db95cefd55c32cc9fc2f0',1.79835433701601624494e+09,'Succeeded');
CREATE TABLE metrics (
	id INTEGER NOT NULL, 
	run_id VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	step BIGINT NOT NULL, 
	value DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "metrics" VALUES(1,'16fbcb2db508','training_loss',2,5.39232752481801913546e+00);
INSERT INTO "metrics" VALUES(2,'16fbcb2db508','held_out_loss',2,3.09115562871501881048e+00);
INSERT INTO "metrics" VALUES(3,'16fbcb2db508','training_loss',4,2.71212444033968180789e+00);
INSERT INTO "metrics" VALUES(4,'16fbcb2db508','held_out_loss',4,1.7407461343137367038e+00);
INSERT INTO "metrics" VALUES(5,'16fbcb2db508','training_loss',6,1.82089830478304692817e+00);
INSERT INTO "metrics" VALUES(6,'16fbcb2db508','held_out_loss',6,1.52459833870935890232e+00);
INSERT INTO "metrics" VALUES(7,'16fbcb2db508','training_loss',8,1.66453408637569344463e+00);
INSERT INTO "metrics" VALUES(8,'16fbcb2db508','held_out_loss',8,1.29153991900226805533e+00);
INSERT INTO "metrics" VALUES(9,'16fbcb2db508','training_loss',10,1.43122182027592925734e+00);
INSERT INTO "metrics" VALUES(10,'16fbcb2db508','held_out_loss',10,1.02423545394212056613e+00);
INSERT INTO "metrics" VALUES(11,'16fbcb2db508','training_loss',12,1.1696003499308924578e+00);
INSERT INTO "metrics" VALUES(12,'16fbcb2db508','held_out_loss',12,8.5931948421193937726e-01);
INSERT INTO "metrics" VALUES(13,'16fbcb2db508','training_loss',14,9.78631072386805911378e-01);
INSERT INTO "metrics" VALUES(14,'16fbcb2db508','held_out_loss',14,7.31254839021410085742e-01);
INSERT INTO "metrics" VALUES(15,'16fbcb2db508','training_loss',16,7.93576192214566100702e-01);
INSERT INTO "metrics" VALUES(16,'16fbcb2db508','held_out_loss',16,5.58602014763851850709e-01);
INSERT INTO "metrics" VALUES(17,'16fbcb2db508','training_loss',18,5.98083684961462358486e-01);
INSERT INTO "metrics" VALUES(18,'16fbcb2db508','held_out_loss',18,4.26577855998170885065e-01);
INSERT INTO "metrics" VALUES(19,'16fbcb2db508','training_loss',20,4.70666984408058763911e-01);
INSERT INTO "metrics" VALUES(20,'16fbcb2db508','held_out_loss',20,3.75468438775725832368e-01);
INSERT INTO "metrics" VALUES(21,'16fbcb2db508','training_loss',22,4.17976272702255624569e-01);
INSERT INTO "metrics" VALUES(22,'16fbcb2db508','held_out_loss',22,3.25601832681909508782e-01);
INSERT INTO "metrics" VALUES(23,'16fbcb2db508','training_loss',24,3.52679899120980744342e-01);
INSERT INTO "metrics" VALUES(24,'16fbcb2db508','held_out_loss',24,2.60384248652561156589e-01);
INSERT INTO "metrics" VALUES(25,'16fbcb2db508','training_loss',26,2.81923269855293867625e-01);
INSERT INTO "metrics" VALUES(26,'16fbcb2db508','held_out_loss',26,2.22096009064950361544e-01);
INSERT INTO "metrics" VALUES(27,'16fbcb2db508','training_loss',28,2.43800972027934326202e-01);
INSERT INTO "metrics" VALUES(28,'16fbcb2db508','held_out_loss',28,2.03917034409955677531e-01);
INSERT INTO "metrics" VALUES(29,'16fbcb2db508','training_loss',30,2.20642089232387539343e-01);
INSERT INTO "metrics" VALUES(30,'16fbcb2db508','held_out_loss',30,1.8287504306821647515e-01);
INSERT INTO "metrics" VALUES(31,'16fbcb2db508','training_loss',32,1.96933721867334043942e-01);
INSERT INTO "metrics" VALUES(32,'16fbcb2db508','held_out_loss',32,1.59772667322393785438e-01);
INSERT INTO "metrics" VALUES(33,'16fbcb2db508','training_loss',34,1.75526890829620751954e-01);
INSERT INTO "metrics" VALUES(34,'16fbcb2db508','held_out_loss',34,1.41521083741987963033e-01);
INSERT INTO "metrics" VALUES(35,'16fbcb2db508','training_loss',36,1.60542171446932391276e-01);
INSERT INTO "metrics" VALUES(36,'16fbcb2db508','held_out_loss',36,1.29873956422184383407e-01);
INSERT INTO "metrics" VALUES(37,'16fbcb2db508','training_loss',38,1.5140390554008409385e-01);
INSERT INTO "metrics" VALUES(38,'16fbcb2db508','held_out_loss',38,1.23629610334657524806e-01);
INSERT INTO "metrics" VALUES(39,'16fbcb2db508','training_loss',40,1.46780420694529456504e-01);
INSERT INTO "metrics" VALUES(40,'16fbcb2db508','held_out_loss',40,1.21748034142892966325e-01);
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
	finished_at DOUBLE, notes TEXT DEFAULT '' NOT NULL, seconds_left DOUBLE, worker_id VARCHAR(32), provenance JSON, desertions INTEGER DEFAULT '0' NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES('16fbcb2db508','{"version": 1, "kind": "machine", "name": "Kept, with its notes", "seed": 0, "discretiser": "evidence", "gpu": false, "collection": {"steps": null, "episodes": 60, "max_steps": 20, "exploration_steps": null}, "encoder": {"hidden": 8, "updates": 40, "from_run": null}, "analysis": {"discount": null, "evaluation_episodes": 100, "dqn_steps": 0}, "environment": {"kind": "key-door", "layout": 1, "map": "KS.D", "view": "position", "slip": 0.0, "noise": 0.1}}','succeeded','{"version": 1, "states": 5, "states_before_minimising": 5, "data": {"episodes": 60, "steps": 1061, "recording": false, "actions": 4, "observations": 4}, "verdict": {"warnings": [], "held_out": {"steps": 116, "states": 5, "machine": 0.0010013790287585727, "rnn": 0.12174803906272262, "memoryless": 1.4284634277129618, "gap_error": 0.03370178536842636, "unexplained": 0.0}, "states_from_a_quarter": 5, "rare_states": [], "untried_actions": [], "doubtful_transitions": [], "widest_intervals": [{"source": 4, "action": "up", "observation": "(0, 2)", "reward": -0.1, "target": 4, "probability": 1.0, "count": 14, "interval": [0.7683642383498835, 1.0]}, {"source": 4, "action": "right", "observation": "(0, 3)", "reward": 1.0, "target": null, "probability": 1.0, "count": 17, "interval": [0.8049356770309068, 1.0]}, {"source": 4, "action": "down", "observation": "(0, 2)", "reward": -0.1, "target": 4, "probability": 1.0, "count": 18, "interval": [0.8146980318621478, 1.0]}, {"source": 4, "action": "left", "observation": "(0, 1)", "reward": -0.1, "target": 3, "probability": 1.0, "count": 22, "interval": [0.8456274871844255, 1.0]}, {"source": 3, "action": "left", "observation": "(0, 0)", "reward": -0.1, "target": 1, "probability": 1.0, "count": 35, "interval": [0.8999675644278949, 1.0]}, {"source": 3, "action": "up", "observation": "(0, 1)", "reward": -0.1, "target": 3, "probability": 1.0, "count": 38, "interval": [0.9074872385841217, 1.0]}, {"source": 3, "action": "down", "observation": "(0, 1)", "reward": -0.1, "target": 3, "probability": 1.0, "count": 42, "interval": [0.9159161450596449, 1.0]}, {"source": 3, "action": "right", "observation": "(0, 2)", "reward": -0.1, "target": 4, "probability": 1.0, "count": 46, "interval": [0.9229381729480993, 1.0]}, {"source": 0, "action": "left", "observation": "(0, 0)", "reward": 0.5, "target": 1, "probability": 1.0, "count": 50, "interval": [0.9288782635358024, 1.0]}, {"source": 0, "action": "down", "observation": "(0, 1)", "reward": -0.1, "target": 0, "probability": 1.0, "count": 52, "interval": [0.9315177912966804, 1.0]}]}, "measures": {"entropy_rate": 0.0, "statistical_complexity": 2.1556390622295667, "excess_entropy": 1.9414279449972411, "synchronisation_length": 2.9999996416245773, "sampled": false, "policy": "Actions are uniformly random among those tried; an ending is seen, a new episode follows it, and none is cut off."}, "bounds": {"estimates": true, "reward_error": 0.0, "transition_error": 0.0, "reward_lipschitz": 1.1, "transition_lipschitz": 1.0, "bisimulation": {"value": 0.0, "vacuous": false}, "value": {"value": 0.0, "vacuous": false}, "policy": {"value": 0.0, "vacuous": false}}, "truth": {"states": 5, "same_graph": true, "loss": 0.0, "exact": true, "agreement": 1.0}, "discount": 0.99, "plan": {"actions": ["left", "right", "right", "right"], "states": [0, 1, 3, 4], "steps": [{"source": 0, "action": "left", "observation": "(0, 0)", "reward": 0.5, "target": 1, "probability": 1.0, "count": 50, "interval": [0.9288782635358024, 1.0]}, {"source": 1, "action": "right", "observation": "(0, 1)", "reward": -0.1, "target": 3, "probability": 1.0, "count": 69, "interval": [0.9479419421369203, 1.0]}, {"source": 3, "action": "right", "observation": "(0, 2)", "reward": -0.1, "target": 4, "probability": 1.0, "count": 46, "interval": [0.9229381729480993, 1.0]}, {"source": 4, "action": "right", "observation": "(0, 3)", "reward": 1.0, "target": null, "probability": 1.0, "count": 17, "interval": [0.8049356770309068, 1.0]}], "reward": 1.3, "probability": 1.0}, "returns": {"dijkstra": 1.3, "value_iteration": 1.3, "dqn": null}, "return_errors": {"dijkstra": 0.0, "value_iteration": 0.0, "dqn": null}, "discounted_returns": {"dijkstra": 1.273289, "value_iteration": 1.273289, "dqn": null}, "discounted_return_errors": {"dijkstra": 0.0, "value_iteration": 0.0, "dqn": null}, "omitted": {}, "maze": {"rows": ["KS.D"], "cells": [[0, 1], [0, 0], [0, 2], [0, 1], [0, 2]], "end": [0, 3]}, "device": "cpu"}',NULL,NULL,NULL,1,0,1.79835435478400254248e+09,1.79835429727601861949e+09,1.7983542989409863949e+09,1.79835433478400254247e+09,'Two lines
of notes',NULL,'5c326365268a','{"version": "0.1.0", "source": "95e257858c49cccc129ccf7e9be3c51426b82328fa5d9f362e00e3d18d27635d", "python": "3.11.7", "platform": "Linux", "packages": {"numpy": "2.4.6", "torch": "2.13.0+cpu", "unifilar": "0.1.0"}, "host": "worker-1", "device": "cpu"}',0);
INSERT INTO "runs" VALUES('285db95cefd55c32cc9fc2f0','{"kind": "analysis", "name": "Distances of Kept, with its notes", "run": "16fbcb2db508", "metric": "reward", "discount": 0.5}','succeeded','{}',NULL,NULL,NULL,1,0,1.79835435701299881927e+09,1.79835433533998441694e+09,1.7983543354369864464e+09,1.7983543370129988193e+09,'',NULL,'5c326365268a','{"version": "0.1.0", "source": "95e257858c49cccc129ccf7e9be3c51426b82328fa5d9f362e00e3d18d27635d", "python": "3.11.7", "platform": "Linux", "packages": {"numpy": "2.4.6", "torch": "2.13.0+cpu", "unifilar": "0.1.0"}, "host": "worker-1", "device": "cpu"}',0);
CREATE TABLE state_names (
	run_id VARCHAR(32) NOT NULL, 
	state INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	PRIMARY KEY (run_id, state), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "state_names" VALUES('16fbcb2db508',1,'Holds the key');
CREATE TABLE submissions (
	"key" VARCHAR(64) NOT NULL, 
	fingerprint VARCHAR(64) NOT NULL, 
	run_id VARCHAR(32), 
	experiment_id VARCHAR(32), 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	FOREIGN KEY(experiment_id) REFERENCES experiments (id) ON DELETE CASCADE
);
INSERT INTO "submissions" VALUES('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96','6c771ba0b3cc1d47275f75f5e1232a7c86b436bb80afce2536d8ff395f300c83','16fbcb2db508',NULL);
CREATE TABLE tags (
	run_id VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	PRIMARY KEY (run_id, name), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "tags" VALUES('16fbcb2db508','Ü');
INSERT INTO "tags" VALUES('16fbcb2db508','maze');
CREATE TABLE trials (
	run_id VARCHAR(32) NOT NULL, 
	experiment_id VARCHAR(32) NOT NULL, 
	arm INTEGER NOT NULL, 
	seed INTEGER NOT NULL, 
	PRIMARY KEY (run_id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	FOREIGN KEY(experiment_id) REFERENCES experiments (id) ON DELETE CASCADE
);
CREATE TABLE workers (
	id VARCHAR(32) NOT NULL, 
	gpu BOOLEAN NOT NULL, 
	alive_until DOUBLE NOT NULL, host TEXT DEFAULT '' NOT NULL, device TEXT DEFAULT '' NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX runs_by_status ON runs (status, created_at);
CREATE INDEX metrics_by_run ON metrics (run_id, id);
CREATE UNIQUE INDEX trials_by_experiment ON trials (experiment_id, arm, seed);
CREATE INDEX log_lines_by_run ON log_lines (run_id, id);
CREATE INDEX analyses_by_subject ON analyses (subject_id);
CREATE INDEX runs_by_age ON runs (created_at, id);
CREATE INDEX submissions_by_run ON submissions (run_id);
COMMIT;
