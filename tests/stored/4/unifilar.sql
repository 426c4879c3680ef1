BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0004');
CREATE TABLE artifacts (
	run_id VARCHAR(32) NOT NULL, 
	name VARCHAR(200) NOT NULL, 
	path TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	PRIMARY KEY (run_id, name), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "artifacts" VALUES('008dda42188e','family.png','008dda42188e/1/family.png',2302);
INSERT INTO "artifacts" VALUES('008dda42188e','representation.safetensors','008dda42188e/1/representation.safetensors',22217);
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
INSERT INTO "datasets" VALUES('4cecf49ed10d9fea','rig.csv',5038,'datasets/188780561f192a89f57457fb1c2a535e679be175c3830c77483898af43d76ed3',NULL,'{"format": "auto", "observation": null, "next_observation": null, "action": null, "reward": null, "episode": null, "step": null, "terminated": null, "truncated": null, "environment": null, "timing": "auto", "treat_as": "auto", "split": "auto", "starts": "auto"}','{"version": 1, "format": "transitions", "actions": {"count": 0, "commonest": []}, "symbols": {"count": 0, "commonest": []}, "episodes": null, "steps": 120, "endings": null, "numbers": 3, "environments": {"count": 3, "commonest": ["e0", "e1", "e2"]}, "columns": [{"name": "environment", "role": "environment"}, {"name": "a", "role": "variable"}, {"name": "b", "role": "variable"}, {"name": "c", "role": "variable"}, {"name": "reward", "role": "reward"}, {"name": "next_a", "role": "next_variable"}, {"name": "next_b", "role": "next_variable"}, {"name": "next_c", "role": "next_variable"}], "first_steps": [], "states": null, "discount": null, "notes": ["It is a transition table, for finding causal features."]}',1.79831589832698392865e+09);
CREATE TABLE experiments (
	id VARCHAR(32) NOT NULL, 
	spec JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE metrics (
	id INTEGER NOT NULL, 
	run_id VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	step BIGINT NOT NULL, 
	value DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "metrics" VALUES(1,'008dda42188e','misa/reward',1,9.99118089675903320312e-01);
INSERT INTO "metrics" VALUES(2,'008dda42188e','misa/dynamics',1,3.36341500282287597656e-01);
INSERT INTO "metrics" VALUES(3,'008dda42188e','misa/private_dynamics',1,2.70441383123397827148e-01);
INSERT INTO "metrics" VALUES(4,'008dda42188e','misa/reconstruction',1,9.1859823465347290039e-01);
INSERT INTO "metrics" VALUES(5,'008dda42188e','misa/confusion',1,3.85344624519348144531e-02);
INSERT INTO "metrics" VALUES(6,'008dda42188e','misa/classifier',1,7.6707464456558227539e-01);
INSERT INTO "metrics" VALUES(7,'008dda42188e','misa/reward',2,7.19907999038696289062e-01);
INSERT INTO "metrics" VALUES(8,'008dda42188e','misa/dynamics',2,3.21187049150466918945e-01);
INSERT INTO "metrics" VALUES(9,'008dda42188e','misa/private_dynamics',2,2.2193819284439086914e-02);
INSERT INTO "metrics" VALUES(10,'008dda42188e','misa/reconstruction',2,0.863562285900116);
INSERT INTO "metrics" VALUES(11,'008dda42188e','misa/confusion',2,3.7498950958251953125e-02);
INSERT INTO "metrics" VALUES(12,'008dda42188e','misa/classifier',2,7.32837855815887451171e-01);
INSERT INTO "metrics" VALUES(13,'008dda42188e','misa/reward',3,7.00092554092407226562e-01);
INSERT INTO "metrics" VALUES(14,'008dda42188e','misa/dynamics',3,2.19101145863533020019e-01);
INSERT INTO "metrics" VALUES(15,'008dda42188e','misa/private_dynamics',3,1.07064535841345787048e-02);
INSERT INTO "metrics" VALUES(16,'008dda42188e','misa/reconstruction',3,8.17194223403930664062e-01);
INSERT INTO "metrics" VALUES(17,'008dda42188e','misa/confusion',3,9.10481810569763183593e-02);
INSERT INTO "metrics" VALUES(18,'008dda42188e','misa/classifier',3,0.6986083984375);
INSERT INTO "metrics" VALUES(19,'008dda42188e','misa/reward',4,5.64074218273162841796e-01);
INSERT INTO "metrics" VALUES(20,'008dda42188e','misa/dynamics',4,1.71816810965538024902e-01);
INSERT INTO "metrics" VALUES(21,'008dda42188e','misa/private_dynamics',4,7.45397480204701423645e-03);
INSERT INTO "metrics" VALUES(22,'008dda42188e','misa/reconstruction',4,7.80516266822814941406e-01);
INSERT INTO "metrics" VALUES(23,'008dda42188e','misa/confusion',4,1.25724136829376220703e-01);
INSERT INTO "metrics" VALUES(24,'008dda42188e','misa/classifier',4,6.93023443222045898437e-01);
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
INSERT INTO "runs" VALUES('ef105aec8c66','{"version": 1, "kind": "invariance", "name": "Untitled search", "seed": 0, "test": "linear", "alpha": 0.05, "variables": null, "targets": null, "gpu": false, "environment": {"kind": "dataset", "id": "4cecf49ed10d9fea"}}','succeeded','{"version": 1, "kind": "invariance", "causal_features": ["a", "b"], "status": "identified", "summary": "The causal features are a, b.", "warnings": [], "variables": ["a", "b", "c"], "unused_columns": [], "environments": {"e0": 40, "e1": 40, "e2": 40}, "actions": [], "level": 0.016666666666666666, "targets": [{"name": "reward", "variable": null, "status": "identified", "parents": ["b"], "p_values": {"a": 0.027976967025738236, "b": 0.0001876667373720824, "c": 0.027976967025738236}, "best_p_value": 0.027976967025738236, "tested": 8, "accepted": 4, "smallest_accepted": [["b"], ["a", "b"], ["b", "c"], ["a", "b", "c"]], "closed": true, "coefficients": [{"variable": "b", "action": null, "estimate": 2.0012741736774506, "low": 1.9403314052134186, "high": 2.090742193984733}], "residuals": [{"environment": "e0", "mean": 0.03780981770450027, "standard_deviation": 1.0867447691351002, "quantiles": [-1.3070773613408455, -0.7712731733371331, -0.2720440484119906, 0.8035490081900207, 2.336117700400203]}, {"environment": "e1", "mean": 0.033408232960441486, "standard_deviation": 0.8975008122778769, "quantiles": [-1.5995654411041502, -0.41819979518228023, 0.13758120203715585, 0.638819770096479, 1.4467233855705897]}, {"environment": "e2", "mean": -0.07121805066494083, "standard_deviation": 0.6498902957489006, "quantiles": [-0.9268268856470985, -0.59230263442367, -0.0529996786700786, 0.2625901924977392, 1.093892087812179]}], "held_out": {"no_variables": 33.209296888888886, "causal_features": 0.915541624511597, "all_variables": 0.9186911962389513, "loses": false}, "pushes": [{"size": 0.0, "causal_features": 0.7913710196296658, "all_variables": 0.7924525123296834}, {"size": 1.0, "causal_features": 0.7913710196296658, "all_variables": 0.786699464032834}, {"size": 3.0, "causal_features": 0.7913710196296658, "all_variables": 0.8110201792141588}, {"size": 10.0, "causal_features": 0.7913710196296658, "all_variables": 1.2723242059865578}, {"size": 30.0, "causal_features": 0.7913710196296658, "all_variables": 5.8147487708027965}, {"size": 100.0, "causal_features": 0.7913710196296658, "all_variables": 59.33138711143575}, {"size": 300.0, "causal_features": 0.7913710196296658, "all_variables": 534.6773740598968}, {"size": 1000.0, "causal_features": 0.7913710196296658, "all_variables": 5960.203564757123}]}, {"name": "next_b", "variable": "b", "status": "identified", "parents": ["a"], "p_values": {"a": 1.1227991657482432e-05, "b": 1.0, "c": 1.0}, "best_p_value": 1.0, "tested": 8, "accepted": 4, "smallest_accepted": [["a"], ["a", "b"], ["a", "c"], ["a", "b", "c"]], "closed": true, "coefficients": [{"variable": "a", "action": null, "estimate": 0.9494641446702216, "low": 0.8299383532059007, "high": 1.0337431445306358}], "residuals": [{"environment": "e0", "mean": -0.006655122288417958, "standard_deviation": 0.9483176088813003, "quantiles": [-1.532698709899385, -0.47388564816729106, -0.11236957250739767, 0.6006205376576599, 1.601993500452164]}, {"environment": "e1", "mean": 0.12671093840151787, "standard_deviation": 1.1346580324149003, "quantiles": [-1.7475355089103861, -0.39124406014072627, 0.1752944557532543, 0.904728103646995, 1.5194045409824422]}, {"environment": "e2", "mean": -0.12005581611309968, "standard_deviation": 1.0770461090096535, "quantiles": [-1.6885135991140943, -0.8715882297468176, -0.15942934386532642, 0.48835426453607644, 1.740746093259158]}], "held_out": {"no_variables": 5.734538339216821, "causal_features": 1.158567177850392, "all_variables": 1.1349623582423478, "loses": false}, "pushes": [{"size": 0.0, "causal_features": 1.2428622623649046, "all_variables": 1.2504657033380746}, {"size": 1.0, "causal_features": 1.2428622623649046, "all_variables": 1.2558667137328936}, {"size": 3.0, "causal_features": 1.2428622623649046, "all_variables": 1.272580149160666}, {"size": 10.0, "causal_features": 1.2428622623649046, "all_variables": 1.3931470268582664}, {"size": 30.0, "causal_features": 1.2428622623649046, "all_variables": 2.269651137711977}, {"size": 100.0, "causal_features": 1.2428622623649046, "all_variables": 11.544400895739889}, {"size": 300.0, "causal_features": 1.2428622623649046, "all_variables": 91.24641766187617}, {"size": 1000.0, "causal_features": 1.2428622623649046, "all_variables": 990.9020133473457}]}, {"name": "next_a", "variable": "a", "status": "identified", "parents": ["a"], "p_values": {"a": 1.2908809853352782e-06, "b": 1.0, "c": 1.0}, "best_p_value": 1.0, "tested": 8, "accepted": 4, "smallest_accepted": [["a"], ["a", "b"], ["a", "c"], ["a", "b", "c"]], "closed": true, "coefficients": [{"variable": "a", "action": null, "estimate": 1.0128900216918375, "low": 0.9085475924595676, "high": 1.1235565848530953}], "residuals": [{"environment": "e0", "mean": -0.12801394034713232, "standard_deviation": 0.9829465916387683, "quantiles": [-1.8842560143710785, -0.7680907958244001, 0.036149357103998, 0.4284322193598861, 1.2613529946313173]}, {"environment": "e1", "mean": 0.07857816637771535, "standard_deviation": 1.1256771481479215, "quantiles": [-1.4760499710953274, -0.6028276087305701, -0.07921687716910492, 1.0542176494035536, 1.966439598644528]}, {"environment": "e2", "mean": 0.04943577396941719, "standard_deviation": 0.9918426890377781, "quantiles": [-1.8150420005967305, -0.5740897725055174, 0.18880204473965068, 0.700860857103683, 1.3693361543922973]}], "held_out": {"no_variables": 6.334137958333332, "causal_features": 1.0745669778729663, "all_variables": 1.1253494845369947, "loses": false}, "pushes": [{"size": 0.0, "causal_features": 1.2198900284535443, "all_variables": 1.2540433702749751}, {"size": 1.0, "causal_features": 1.2198900284535443, "all_variables": 1.2609472060548053}, {"size": 3.0, "causal_features": 1.2198900284535443, "all_variables": 1.2933676796392297}, {"size": 10.0, "causal_features": 1.2198900284535443, "all_variables": 1.6022737584447395}, {"size": 30.0, "causal_features": 1.2198900284535443, "all_variables": 4.160014737260688}, {"size": 100.0, "causal_features": 1.2198900284535443, "all_variables": 32.6555502891189}, {"size": 300.0, "causal_features": 1.2198900284535443, "all_variables": 281.58658437444876}, {"size": 1000.0, "causal_features": 1.2198900284535443, "all_variables": 3107.189416273343}]}], "simulated": false}',NULL,NULL,NULL,1,0,1.7983159243209969997e+09,1.79831589839698982235e+09,1.79831589906099748605e+09,1.79831590432099699969e+09);
INSERT INTO "runs" VALUES('008dda42188e','{"version": 1, "kind": "misa", "name": "Untitled representation", "seed": 0, "goal": "model", "variation": null, "environments": 2, "side": 24, "points": 4, "steps": 200, "updates": 4, "episodes": 2, "repeats": 1, "baselines": false, "gpu": false, "environment": {"kind": "chase"}}','succeeded','{"version": 1, "kind": "misa", "goal": "model", "measure": "Squared error of the reward up to 3 steps ahead, over its variance", "lower_is_better": true, "methods": [{"method": "misa", "training": 2.8586511612, "training_error": null, "unseen": 1.5561892986, "unseen_error": null, "trials": [{"training": 2.8586511611938477, "unseen": 1.5561892986297607, "bound": {"delta": 3.376438856124878, "lipschitz": 1.3956974744796753, "wasserstein": 1.8980636596679688, "bound": 8.674684168525346, "measured": 1.8159939050674438}}]}], "trivial": 1.0, "steps": 200, "updates": 4, "pictures": true, "warnings": ["MISA did hardly better than a trivial answer, even where it trained."], "device": "cpu"}',NULL,NULL,NULL,1,0,1.79831593338499927522e+09,1.79831590455599880213e+09,1.79831590468200898172e+09,1.79831591338499927525e+09);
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
	alive_until DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX runs_by_status ON runs (status, created_at);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX metrics_by_run ON metrics (run_id, id);
CREATE UNIQUE INDEX trials_by_experiment ON trials (experiment_id, arm, seed);
COMMIT;
