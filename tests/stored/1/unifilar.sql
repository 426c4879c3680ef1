BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE artifacts (
	run_id VARCHAR(32) NOT NULL, 
	name VARCHAR(200) NOT NULL, 
	path TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	PRIMARY KEY (run_id, name), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "artifacts" VALUES('14549ec1c0f6','encoder.safetensors','14549ec1c0f6/1/encoder.safetensors',15572);
INSERT INTO "artifacts" VALUES('14549ec1c0f6','machine.json','14549ec1c0f6/1/machine.json',4326);
INSERT INTO "artifacts" VALUES('14549ec1c0f6','bisimulation-reward.json','14549ec1c0f6/1/bisimulation-reward.json',523);
INSERT INTO "artifacts" VALUES('14549ec1c0f6','bisimulation-predictive.json','14549ec1c0f6/1/bisimulation-predictive.json',210);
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
INSERT INTO "datasets" VALUES('68c2342c45a49557','maze.csv',21354,'datasets/1682d3b42a373c4b90b0949d23995b449449dc953da84a248b2ee5e6737eea54',NULL,'{"format": "auto", "observation": null, "next_observation": null, "action": null, "reward": null, "episode": null, "step": null, "terminated": null, "truncated": null, "timing": "auto", "treat_as": "auto", "split": "auto", "starts": "auto"}','{"version": 1, "format": "table", "actions": {"count": 4, "commonest": ["right", "left", "down", "up"]}, "symbols": {"count": 4, "commonest": ["(0, 1)", "(0, 0)", "(0, 2)", "(0, 3)"]}, "episodes": 40, "steps": 715, "endings": 14, "numbers": 0, "columns": [{"name": "episode", "role": "episode"}, {"name": "action", "role": "action"}, {"name": "observation", "role": "observation"}, {"name": "reward", "role": "reward"}, {"name": "terminated", "role": "terminated"}], "first_steps": [{"episode": "1", "action": null, "observation": "(0, 1)", "reward": null, "terminated": false}, {"episode": "1", "action": "left", "observation": "(0, 0)", "reward": 0.5, "terminated": false}, {"episode": "1", "action": "down", "observation": "(0, 0)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "up", "observation": "(0, 0)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "up", "observation": "(0, 0)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "right", "observation": "(0, 1)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "right", "observation": "(0, 2)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "left", "observation": "(0, 1)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "left", "observation": "(0, 0)", "reward": -0.1, "terminated": false}, {"episode": "1", "action": "left", "observation": "(0, 0)", "reward": -0.1, "terminated": false}], "states": null, "discount": null, "notes": []}',1.79825890291498756414e+09);
CREATE TABLE metrics (
	id INTEGER NOT NULL, 
	run_id VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	step BIGINT NOT NULL, 
	value DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "metrics" VALUES(1,'14549ec1c0f6','training_loss',1,5.90609955290772870029e+00);
INSERT INTO "metrics" VALUES(2,'14549ec1c0f6','held_out_loss',1,3.99025031451392875325e+00);
INSERT INTO "metrics" VALUES(3,'14549ec1c0f6','training_loss',2,3.88398292247640286589e+00);
INSERT INTO "metrics" VALUES(4,'14549ec1c0f6','held_out_loss',2,2.72136025265631609215e+00);
INSERT INTO "metrics" VALUES(5,'14549ec1c0f6','training_loss',3,2.66398030498775062469e+00);
INSERT INTO "metrics" VALUES(6,'14549ec1c0f6','held_out_loss',3,2.05603917641811);
INSERT INTO "metrics" VALUES(7,'14549ec1c0f6','training_loss',4,2.06885618347366095903e+00);
INSERT INTO "metrics" VALUES(8,'14549ec1c0f6','held_out_loss',4,1.78444761382857985942e+00);
INSERT INTO "metrics" VALUES(9,'14549ec1c0f6','training_loss',5,1.87270463870245085225e+00);
INSERT INTO "metrics" VALUES(10,'14549ec1c0f6','held_out_loss',5,1.68274808099797);
INSERT INTO "metrics" VALUES(11,'14549ec1c0f6','training_loss',6,1.81184651390283568694e+00);
INSERT INTO "metrics" VALUES(12,'14549ec1c0f6','held_out_loss',6,1.6092719330698523894e+00);
INSERT INTO "metrics" VALUES(13,'14549ec1c0f6','training_loss',7,1.73556670480035246661e+00);
INSERT INTO "metrics" VALUES(14,'14549ec1c0f6','held_out_loss',7,1.50071098040042);
INSERT INTO "metrics" VALUES(15,'14549ec1c0f6','training_loss',8,1.61770613425081521974e+00);
INSERT INTO "metrics" VALUES(16,'14549ec1c0f6','held_out_loss',8,1.35490649675604268864e+00);
INSERT INTO "metrics" VALUES(17,'14549ec1c0f6','training_loss',9,1.47174893001247197865e+00);
INSERT INTO "metrics" VALUES(18,'14549ec1c0f6','held_out_loss',9,1.20269600333232773436e+00);
INSERT INTO "metrics" VALUES(19,'14549ec1c0f6','training_loss',10,1.32671983014951);
INSERT INTO "metrics" VALUES(20,'14549ec1c0f6','held_out_loss',10,1.06985419604878240207e+00);
INSERT INTO "metrics" VALUES(21,'14549ec1c0f6','training_loss',11,1.20452744658136579047e+00);
INSERT INTO "metrics" VALUES(22,'14549ec1c0f6','held_out_loss',11,9.6289543375478781062e-01);
INSERT INTO "metrics" VALUES(23,'14549ec1c0f6','training_loss',12,1.10773320291866506082e+00);
INSERT INTO "metrics" VALUES(24,'14549ec1c0f6','held_out_loss',12,8.73492316495567133749e-01);
INSERT INTO "metrics" VALUES(25,'14549ec1c0f6','training_loss',13,1.01904166387738914778e+00);
INSERT INTO "metrics" VALUES(26,'14549ec1c0f6','held_out_loss',13,7.96583910804180339582e-01);
INSERT INTO "metrics" VALUES(27,'14549ec1c0f6','training_loss',14,0.930030925036112);
INSERT INTO "metrics" VALUES(28,'14549ec1c0f6','held_out_loss',14,7.32705426690112515686e-01);
INSERT INTO "metrics" VALUES(29,'14549ec1c0f6','training_loss',15,8.43503443690642895624e-01);
INSERT INTO "metrics" VALUES(30,'14549ec1c0f6','held_out_loss',15,6.8077087970449035037e-01);
INSERT INTO "metrics" VALUES(31,'14549ec1c0f6','training_loss',16,7.68600011743014732701e-01);
INSERT INTO "metrics" VALUES(32,'14549ec1c0f6','held_out_loss',16,0.641429074397694);
INSERT INTO "metrics" VALUES(33,'14549ec1c0f6','training_loss',17,7.10128533185085397683e-01);
INSERT INTO "metrics" VALUES(34,'14549ec1c0f6','held_out_loss',17,6.13279470052422115422e-01);
INSERT INTO "metrics" VALUES(35,'14549ec1c0f6','training_loss',18,6.68365986076069562571e-01);
INSERT INTO "metrics" VALUES(36,'14549ec1c0f6','held_out_loss',18,5.95621581331710392426e-01);
INSERT INTO "metrics" VALUES(37,'14549ec1c0f6','training_loss',19,6.4150775646046376277e-01);
INSERT INTO "metrics" VALUES(38,'14549ec1c0f6','held_out_loss',19,5.86450133522161243249e-01);
INSERT INTO "metrics" VALUES(39,'14549ec1c0f6','training_loss',20,0.62745182938376);
INSERT INTO "metrics" VALUES(40,'14549ec1c0f6','held_out_loss',20,0.58490757813091);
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
INSERT INTO "runs" VALUES('14549ec1c0f6','{"version": 1, "kind": "machine", "name": "From a log", "seed": 0, "discretiser": "evidence", "collection": {"steps": null, "episodes": null, "max_steps": null, "exploration_steps": null}, "encoder": {"hidden": 8, "updates": 20, "from_run": null}, "analysis": {"discount": null, "evaluation_episodes": 100, "dqn_steps": 0}, "environment": {"kind": "dataset", "id": "68c2342c45a49557"}}','succeeded','{"version": 1, "states": 5, "states_before_minimising": 5, "data": {"episodes": 40, "steps": 715, "recording": false, "actions": 4, "observations": 4}, "verdict": {"warnings": [{"code": "thin_data", "message": "The data is thin: only 715 steps in all. States or transitions may be missing or wrong."}], "held_out": {"steps": 64, "states": 5, "machine": 0.0013672329931265128, "rnn": 0.5849075364788617, "memoryless": 1.4829061907200929, "gap_error": 0.1016553184599788, "unexplained": 0.0}, "states_from_a_quarter": 5, "rare_states": [], "untried_actions": [], "doubtful_transitions": [], "widest_intervals": [{"source": 4, "action": "up", "observation": "(0, 2)", "reward": -0.1, "target": 4, "probability": 1.0, "count": 9, "interval": [0.6637328831200572, 1.0]}, {"source": 4, "action": "left", "observation": "(0, 1)", "reward": -0.1, "target": 3, "probability": 1.0, "count": 11, "interval": [0.7150858470818456, 1.0]}, {"source": 4, "action": "right", "observation": "(0, 3)", "reward": 1.0, "target": null, "probability": 1.0, "count": 14, "interval": [0.7683642383498835, 1.0]}, {"source": 4, "action": "down", "observation": "(0, 2)", "reward": -0.1, "target": 4, "probability": 1.0, "count": 15, "interval": [0.781980639089466, 1.0]}, {"source": 0, "action": "up", "observation": "(0, 1)", "reward": -0.1, "target": 0, "probability": 1.0, "count": 29, "interval": [0.8805551309304973, 1.0]}, {"source": 3, "action": "right", "observation": "(0, 2)", "reward": -0.1, "target": 4, "probability": 1.0, "count": 31, "interval": [0.8878112530776301, 1.0]}, {"source": 3, "action": "down", "observation": "(0, 1)", "reward": -0.1, "target": 3, "probability": 1.0, "count": 32, "interval": [0.8911188393206472, 1.0]}, {"source": 3, "action": "left", "observation": "(0, 0)", "reward": -0.1, "target": 1, "probability": 1.0, "count": 32, "interval": [0.8911188393206472, 1.0]}, {"source": 0, "action": "down", "observation": "(0, 1)", "reward": -0.1, "target": 0, "probability": 1.0, "count": 36, "interval": [0.902606244085508, 1.0]}, {"source": 3, "action": "up", "observation": "(0, 1)", "reward": -0.1, "target": 3, "probability": 1.0, "count": 36, "interval": [0.902606244085508, 1.0]}]}, "measures": {"entropy_rate": 0.0, "statistical_complexity": 2.1556390622295667, "excess_entropy": 1.9414279449972411, "synchronisation_length": 2.9999996416245773, "sampled": false, "policy": "Actions are uniformly random among those tried; an ending is seen, a new episode follows it, and none is cut off."}, "bounds": {"estimates": true, "reward_error": 0.0, "transition_error": 0.0, "reward_lipschitz": 1.1, "transition_lipschitz": 1.0, "bisimulation": {"value": 0.0, "vacuous": false}, "value": {"value": 0.0, "vacuous": false}, "policy": {"value": 0.0, "vacuous": false}}, "truth": null, "discount": 0.99, "plan": {"actions": ["left", "right", "right", "right"], "states": [0, 1, 3, 4], "steps": [{"source": 0, "action": "left", "observation": "(0, 0)", "reward": 0.5, "target": 1, "probability": 1.0, "count": 37, "interval": [0.9051094125850101, 1.0]}, {"source": 1, "action": "right", "observation": "(0, 1)", "reward": -0.1, "target": 3, "probability": 1.0, "count": 62, "interval": [0.942237365570709, 1.0]}, {"source": 3, "action": "right", "observation": "(0, 2)", "reward": -0.1, "target": 4, "probability": 1.0, "count": 31, "interval": [0.8878112530776301, 1.0]}, {"source": 4, "action": "right", "observation": "(0, 3)", "reward": 1.0, "target": null, "probability": 1.0, "count": 14, "interval": [0.7683642383498835, 1.0]}], "reward": 1.3, "probability": 1.0}, "returns": {"dijkstra": null, "value_iteration": null, "dqn": null}, "return_errors": {"dijkstra": null, "value_iteration": null, "dqn": null}, "discounted_returns": {"dijkstra": null, "value_iteration": null, "dqn": null}, "discounted_return_errors": {"dijkstra": null, "value_iteration": null, "dqn": null}, "omitted": {}, "maze": null, "device": "cpu"}',NULL,NULL,NULL,1,0,1.79825893116298151015e+09,1.79825890298801064487e+09,1.79825890401801919936e+09,1.79825891116298151014e+09);
INSERT INTO "runs" VALUES('aa2bcd8bb343','{"version": 1, "kind": "machine", "name": "Too short", "seed": 0, "discretiser": "evidence", "collection": {"steps": null, "episodes": 1, "max_steps": 2, "exploration_steps": null}, "encoder": {"hidden": 64, "updates": null, "from_run": null}, "analysis": {"discount": null, "evaluation_episodes": 100, "dqn_steps": 20000}, "environment": {"kind": "key-door", "layout": 1, "map": null, "view": "position", "slip": 0.0, "noise": 0.1}}','failed',NULL,'there are only 2 steps; learning needs at least 20','Collecting episodes',0.0,1,0,1.79825893602000594136e+09,1.79825891130999326707e+09,1.79825891157500886911e+09,1.79825891602000594135e+09);
CREATE INDEX runs_by_status ON runs (status, created_at);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX metrics_by_run ON metrics (run_id, id);
COMMIT;
