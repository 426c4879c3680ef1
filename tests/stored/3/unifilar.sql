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
INSERT INTO "artifacts" VALUES('eacd3d07e553','episodes.json','eacd3d07e553/1/episodes.json',945);
INSERT INTO "artifacts" VALUES('eacd3d07e553','agent.safetensors','eacd3d07e553/1/agent.safetensors',40141);
INSERT INTO "artifacts" VALUES('eacd3d07e553','episode-0-real.png','eacd3d07e553/1/episode-0-real.png',142);
INSERT INTO "artifacts" VALUES('eacd3d07e553','episode-0-seen.png','eacd3d07e553/1/episode-0-seen.png',145);
INSERT INTO "artifacts" VALUES('eacd3d07e553','episode-0-predicted.png','eacd3d07e553/1/episode-0-predicted.png',220);
INSERT INTO "artifacts" VALUES('eacd3d07e553','study.json','eacd3d07e553/1/study.json',916);
INSERT INTO "artifacts" VALUES('5730956e5585','checkpoint-frames-0-1154.zlib','5730956e5585/1/checkpoint-frames-0-1154.zlib',4834);
INSERT INTO "artifacts" VALUES('5730956e5585','checkpoint-000000001008.safetensors','5730956e5585/1/checkpoint-000000001008.safetensors',162767);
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
CREATE TABLE metrics (
	id INTEGER NOT NULL, 
	run_id VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	step BIGINT NOT NULL, 
	value DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "metrics" VALUES(1,'eacd3d07e553','return',0,1.0);
INSERT INTO "metrics" VALUES(2,'eacd3d07e553','q_loss',112,1.40792638063430786132e-01);
INSERT INTO "metrics" VALUES(3,'eacd3d07e553','frame_loss',112,8.95392596721649169921e-02);
INSERT INTO "metrics" VALUES(4,'eacd3d07e553','spot_loss',112,5.29613256454467773437e+00);
INSERT INTO "metrics" VALUES(5,'eacd3d07e553','reward_loss',112,1.44625735282897949218e+00);
INSERT INTO "metrics" VALUES(6,'eacd3d07e553','q_loss',120,1.40792638063430786132e-01);
INSERT INTO "metrics" VALUES(7,'eacd3d07e553','frame_loss',120,8.95392596721649169921e-02);
INSERT INTO "metrics" VALUES(8,'eacd3d07e553','spot_loss',120,5.29613256454467773437e+00);
INSERT INTO "metrics" VALUES(9,'eacd3d07e553','reward_loss',120,1.44625735282897949218e+00);
INSERT INTO "metrics" VALUES(10,'eacd3d07e553','q_loss',128,1.29917144775390625e+00);
INSERT INTO "metrics" VALUES(11,'eacd3d07e553','frame_loss',128,3.26493799686431884765e-01);
INSERT INTO "metrics" VALUES(12,'eacd3d07e553','spot_loss',128,2.28899860382080078125e+01);
INSERT INTO "metrics" VALUES(13,'eacd3d07e553','reward_loss',128,1.49403345584869384765e+00);
INSERT INTO "metrics" VALUES(14,'eacd3d07e553','q_loss',136,1.29917144775390625e+00);
INSERT INTO "metrics" VALUES(15,'eacd3d07e553','frame_loss',136,3.26493799686431884765e-01);
INSERT INTO "metrics" VALUES(16,'eacd3d07e553','spot_loss',136,2.28899860382080078125e+01);
INSERT INTO "metrics" VALUES(17,'eacd3d07e553','reward_loss',136,1.49403345584869384765e+00);
INSERT INTO "metrics" VALUES(18,'eacd3d07e553','q_loss',144,2.51453757286071777343e-01);
INSERT INTO "metrics" VALUES(19,'eacd3d07e553','frame_loss',144,1.11267887055873870849e-01);
INSERT INTO "metrics" VALUES(20,'eacd3d07e553','spot_loss',144,6.74642419815063476562e+00);
INSERT INTO "metrics" VALUES(21,'eacd3d07e553','reward_loss',144,1.44165086746215820312e+00);
INSERT INTO "metrics" VALUES(22,'eacd3d07e553','q_loss',152,2.51453757286071777343e-01);
INSERT INTO "metrics" VALUES(23,'eacd3d07e553','frame_loss',152,1.11267887055873870849e-01);
INSERT INTO "metrics" VALUES(24,'eacd3d07e553','spot_loss',152,6.74642419815063476562e+00);
INSERT INTO "metrics" VALUES(25,'eacd3d07e553','reward_loss',152,1.44165086746215820312e+00);
INSERT INTO "metrics" VALUES(26,'eacd3d07e553','q_loss',160,5.8662801980972290039e-02);
INSERT INTO "metrics" VALUES(27,'eacd3d07e553','frame_loss',160,1.72076940536499023437e-01);
INSERT INTO "metrics" VALUES(28,'eacd3d07e553','spot_loss',160,9.0012874603271484375e+00);
INSERT INTO "metrics" VALUES(29,'eacd3d07e553','reward_loss',160,1.41320562362670898437e+00);
INSERT INTO "metrics" VALUES(30,'eacd3d07e553','q_loss',168,5.8662801980972290039e-02);
INSERT INTO "metrics" VALUES(31,'eacd3d07e553','frame_loss',168,1.72076940536499023437e-01);
INSERT INTO "metrics" VALUES(32,'eacd3d07e553','spot_loss',168,9.0012874603271484375e+00);
INSERT INTO "metrics" VALUES(33,'eacd3d07e553','reward_loss',168,1.41320562362670898437e+00);
INSERT INTO "metrics" VALUES(34,'eacd3d07e553','q_loss',176,3.86017203330993652343e-01);
INSERT INTO "metrics" VALUES(35,'eacd3d07e553','frame_loss',176,5.39370253682136535644e-02);
INSERT INTO "metrics" VALUES(36,'eacd3d07e553','spot_loss',176,4.01000547409057617187e+00);
INSERT INTO "metrics" VALUES(37,'eacd3d07e553','reward_loss',176,1.42446923255920410156e+00);
INSERT INTO "metrics" VALUES(38,'eacd3d07e553','q_loss',184,3.86017203330993652343e-01);
INSERT INTO "metrics" VALUES(39,'eacd3d07e553','frame_loss',184,5.39370253682136535644e-02);
INSERT INTO "metrics" VALUES(40,'eacd3d07e553','spot_loss',184,4.01000547409057617187e+00);
INSERT INTO "metrics" VALUES(41,'eacd3d07e553','reward_loss',184,1.42446923255920410156e+00);
INSERT INTO "metrics" VALUES(42,'eacd3d07e553','q_loss',192,1.45766627788543701171e+00);
INSERT INTO "metrics" VALUES(43,'eacd3d07e553','frame_loss',192,1.1133746802806854248e-01);
INSERT INTO "metrics" VALUES(44,'eacd3d07e553','spot_loss',192,6.33342456817626953125e+00);
INSERT INTO "metrics" VALUES(45,'eacd3d07e553','reward_loss',192,1.48737025260925292968e+00);
INSERT INTO "metrics" VALUES(46,'eacd3d07e553','return',200,0.0);
INSERT INTO "metrics" VALUES(47,'eacd3d07e553','q_loss',200,1.45766627788543701171e+00);
INSERT INTO "metrics" VALUES(48,'eacd3d07e553','frame_loss',200,1.1133746802806854248e-01);
INSERT INTO "metrics" VALUES(49,'eacd3d07e553','spot_loss',200,6.33342456817626953125e+00);
INSERT INTO "metrics" VALUES(50,'eacd3d07e553','reward_loss',200,1.48737025260925292968e+00);
INSERT INTO "metrics" VALUES(51,'eacd3d07e553','q_loss',208,1.91898614168167114257e-01);
INSERT INTO "metrics" VALUES(52,'eacd3d07e553','frame_loss',208,1.08955733478069305419e-01);
INSERT INTO "metrics" VALUES(53,'eacd3d07e553','spot_loss',208,6.53388214111328125e+00);
INSERT INTO "metrics" VALUES(54,'eacd3d07e553','reward_loss',208,1.39278137683868408203e+00);
INSERT INTO "metrics" VALUES(55,'eacd3d07e553','q_loss',216,1.91898614168167114257e-01);
INSERT INTO "metrics" VALUES(56,'eacd3d07e553','frame_loss',216,1.08955733478069305419e-01);
INSERT INTO "metrics" VALUES(57,'eacd3d07e553','spot_loss',216,6.53388214111328125e+00);
INSERT INTO "metrics" VALUES(58,'eacd3d07e553','reward_loss',216,1.39278137683868408203e+00);
INSERT INTO "metrics" VALUES(59,'eacd3d07e553','q_loss',224,6.56175017356872558593e-01);
INSERT INTO "metrics" VALUES(60,'eacd3d07e553','frame_loss',224,3.61065380275249481201e-02);
INSERT INTO "metrics" VALUES(61,'eacd3d07e553','spot_loss',224,2.91062831878662109375e+00);
INSERT INTO "metrics" VALUES(62,'eacd3d07e553','reward_loss',224,1.42385876178741455078e+00);
INSERT INTO "metrics" VALUES(63,'eacd3d07e553','q_loss',232,6.56175017356872558593e-01);
INSERT INTO "metrics" VALUES(64,'eacd3d07e553','frame_loss',232,3.61065380275249481201e-02);
INSERT INTO "metrics" VALUES(65,'eacd3d07e553','spot_loss',232,2.91062831878662109375e+00);
INSERT INTO "metrics" VALUES(66,'eacd3d07e553','reward_loss',232,1.42385876178741455078e+00);
INSERT INTO "metrics" VALUES(67,'eacd3d07e553','q_loss',240,0.719435453414917);
INSERT INTO "metrics" VALUES(68,'eacd3d07e553','frame_loss',240,4.97839152812957763671e-02);
INSERT INTO "metrics" VALUES(69,'eacd3d07e553','spot_loss',240,3.4651165008544921875e+00);
INSERT INTO "metrics" VALUES(70,'eacd3d07e553','reward_loss',240,1.4155445098876953125e+00);
INSERT INTO "metrics" VALUES(71,'eacd3d07e553','q_loss',248,0.719435453414917);
INSERT INTO "metrics" VALUES(72,'eacd3d07e553','frame_loss',248,4.97839152812957763671e-02);
INSERT INTO "metrics" VALUES(73,'eacd3d07e553','spot_loss',248,3.4651165008544921875e+00);
INSERT INTO "metrics" VALUES(74,'eacd3d07e553','reward_loss',248,1.4155445098876953125e+00);
INSERT INTO "metrics" VALUES(75,'eacd3d07e553','q_loss',256,8.95185619592666625976e-02);
INSERT INTO "metrics" VALUES(76,'eacd3d07e553','frame_loss',256,2.42020352743566036224e-04);
INSERT INTO "metrics" VALUES(77,'eacd3d07e553','spot_loss',256,6.98349893093109130859e-01);
INSERT INTO "metrics" VALUES(78,'eacd3d07e553','reward_loss',256,1.38396787643432617187e+00);
INSERT INTO "metrics" VALUES(79,'eacd3d07e553','q_loss',264,8.95185619592666625976e-02);
INSERT INTO "metrics" VALUES(80,'eacd3d07e553','frame_loss',264,2.42020352743566036224e-04);
INSERT INTO "metrics" VALUES(81,'eacd3d07e553','spot_loss',264,6.98349893093109130859e-01);
INSERT INTO "metrics" VALUES(82,'eacd3d07e553','reward_loss',264,1.38396787643432617187e+00);
INSERT INTO "metrics" VALUES(83,'eacd3d07e553','q_loss',272,0.512036144733429);
INSERT INTO "metrics" VALUES(84,'eacd3d07e553','frame_loss',272,8.73784199357032775878e-02);
INSERT INTO "metrics" VALUES(85,'eacd3d07e553','spot_loss',272,5.71923971176147460937e+00);
INSERT INTO "metrics" VALUES(86,'eacd3d07e553','reward_loss',272,1.3815809488296508789e+00);
INSERT INTO "metrics" VALUES(87,'eacd3d07e553','q_loss',280,0.512036144733429);
INSERT INTO "metrics" VALUES(88,'eacd3d07e553','frame_loss',280,8.73784199357032775878e-02);
INSERT INTO "metrics" VALUES(89,'eacd3d07e553','spot_loss',280,5.71923971176147460937e+00);
INSERT INTO "metrics" VALUES(90,'eacd3d07e553','reward_loss',280,1.3815809488296508789e+00);
INSERT INTO "metrics" VALUES(91,'eacd3d07e553','q_loss',288,9.71027791500091552734e-01);
INSERT INTO "metrics" VALUES(92,'eacd3d07e553','frame_loss',288,3.36934588849544525146e-02);
INSERT INTO "metrics" VALUES(93,'eacd3d07e553','spot_loss',288,3.07426404953002929687e+00);
INSERT INTO "metrics" VALUES(94,'eacd3d07e553','reward_loss',288,1.38418567180633544921e+00);
INSERT INTO "metrics" VALUES(95,'eacd3d07e553','q_loss',296,9.71027791500091552734e-01);
INSERT INTO "metrics" VALUES(96,'eacd3d07e553','frame_loss',296,3.36934588849544525146e-02);
INSERT INTO "metrics" VALUES(97,'eacd3d07e553','spot_loss',296,3.07426404953002929687e+00);
INSERT INTO "metrics" VALUES(98,'eacd3d07e553','reward_loss',296,1.38418567180633544921e+00);
INSERT INTO "metrics" VALUES(99,'eacd3d07e553','q_loss',304,9.4226010143756866455e-02);
INSERT INTO "metrics" VALUES(100,'eacd3d07e553','frame_loss',304,9.87128615379333496093e-02);
INSERT INTO "metrics" VALUES(101,'eacd3d07e553','spot_loss',304,5.41313028335571289062e+00);
INSERT INTO "metrics" VALUES(102,'eacd3d07e553','reward_loss',304,1.35564208030700683593e+00);
INSERT INTO "metrics" VALUES(103,'eacd3d07e553','q_loss',312,9.4226010143756866455e-02);
INSERT INTO "metrics" VALUES(104,'eacd3d07e553','frame_loss',312,9.87128615379333496093e-02);
INSERT INTO "metrics" VALUES(105,'eacd3d07e553','spot_loss',312,5.41313028335571289062e+00);
INSERT INTO "metrics" VALUES(106,'eacd3d07e553','reward_loss',312,1.35564208030700683593e+00);
INSERT INTO "metrics" VALUES(107,'eacd3d07e553','q_loss',320,5.47434799373149871826e-02);
INSERT INTO "metrics" VALUES(108,'eacd3d07e553','frame_loss',320,1.06350466609001159667e-01);
INSERT INTO "metrics" VALUES(109,'eacd3d07e553','spot_loss',320,5.81617975234985351562e+00);
INSERT INTO "metrics" VALUES(110,'eacd3d07e553','reward_loss',320,1.36027622222900390625e+00);
INSERT INTO "metrics" VALUES(111,'eacd3d07e553','q_loss',328,5.47434799373149871826e-02);
INSERT INTO "metrics" VALUES(112,'eacd3d07e553','frame_loss',328,1.06350466609001159667e-01);
INSERT INTO "metrics" VALUES(113,'eacd3d07e553','spot_loss',328,5.81617975234985351562e+00);
INSERT INTO "metrics" VALUES(114,'eacd3d07e553','reward_loss',328,1.36027622222900390625e+00);
INSERT INTO "metrics" VALUES(115,'eacd3d07e553','q_loss',336,2.06594511866569519042e-01);
INSERT INTO "metrics" VALUES(116,'eacd3d07e553','frame_loss',336,1.32403850555419921875e-01);
INSERT INTO "metrics" VALUES(117,'eacd3d07e553','spot_loss',336,7.13950634002685546875e+00);
INSERT INTO "metrics" VALUES(118,'eacd3d07e553','reward_loss',336,1.33243548870086669921e+00);
INSERT INTO "metrics" VALUES(119,'eacd3d07e553','q_loss',344,2.06594511866569519042e-01);
INSERT INTO "metrics" VALUES(120,'eacd3d07e553','frame_loss',344,1.32403850555419921875e-01);
INSERT INTO "metrics" VALUES(121,'eacd3d07e553','spot_loss',344,7.13950634002685546875e+00);
INSERT INTO "metrics" VALUES(122,'eacd3d07e553','reward_loss',344,1.33243548870086669921e+00);
INSERT INTO "metrics" VALUES(123,'eacd3d07e553','q_loss',352,8.0340817570686340332e-02);
INSERT INTO "metrics" VALUES(124,'eacd3d07e553','frame_loss',352,1.38418033719062805175e-01);
INSERT INTO "metrics" VALUES(125,'eacd3d07e553','spot_loss',352,6.91998577117919921875e+00);
INSERT INTO "metrics" VALUES(126,'eacd3d07e553','reward_loss',352,1.35174405574798583984e+00);
INSERT INTO "metrics" VALUES(127,'eacd3d07e553','q_loss',360,8.0340817570686340332e-02);
INSERT INTO "metrics" VALUES(128,'eacd3d07e553','frame_loss',360,1.38418033719062805175e-01);
INSERT INTO "metrics" VALUES(129,'eacd3d07e553','spot_loss',360,6.91998577117919921875e+00);
INSERT INTO "metrics" VALUES(130,'eacd3d07e553','reward_loss',360,1.35174405574798583984e+00);
INSERT INTO "metrics" VALUES(131,'eacd3d07e553','q_loss',368,1.88165768980979919433e-01);
INSERT INTO "metrics" VALUES(132,'eacd3d07e553','frame_loss',368,2.43431180715560913085e-01);
INSERT INTO "metrics" VALUES(133,'eacd3d07e553','spot_loss',368,1.24330844879150390622e+01);
INSERT INTO "metrics" VALUES(134,'eacd3d07e553','reward_loss',368,1.35784745216369628906e+00);
INSERT INTO "metrics" VALUES(135,'eacd3d07e553','q_loss',376,1.88165768980979919433e-01);
INSERT INTO "metrics" VALUES(136,'eacd3d07e553','frame_loss',376,2.43431180715560913085e-01);
INSERT INTO "metrics" VALUES(137,'eacd3d07e553','spot_loss',376,1.24330844879150390622e+01);
INSERT INTO "metrics" VALUES(138,'eacd3d07e553','reward_loss',376,1.35784745216369628906e+00);
INSERT INTO "metrics" VALUES(139,'eacd3d07e553','q_loss',384,6.72367811203002929687e-02);
INSERT INTO "metrics" VALUES(140,'eacd3d07e553','frame_loss',384,1.24927990138530731201e-01);
INSERT INTO "metrics" VALUES(141,'eacd3d07e553','spot_loss',384,6.0594882965087890625e+00);
INSERT INTO "metrics" VALUES(142,'eacd3d07e553','reward_loss',384,1.34892594814300537109e+00);
INSERT INTO "metrics" VALUES(143,'eacd3d07e553','q_loss',392,6.72367811203002929687e-02);
INSERT INTO "metrics" VALUES(144,'eacd3d07e553','frame_loss',392,1.24927990138530731201e-01);
INSERT INTO "metrics" VALUES(145,'eacd3d07e553','spot_loss',392,6.0594882965087890625e+00);
INSERT INTO "metrics" VALUES(146,'eacd3d07e553','reward_loss',392,1.34892594814300537109e+00);
INSERT INTO "metrics" VALUES(147,'eacd3d07e553','return',400,0.0);
INSERT INTO "metrics" VALUES(148,'eacd3d07e553','q_loss',400,1.18364796042442321777e-01);
INSERT INTO "metrics" VALUES(149,'eacd3d07e553','frame_loss',400,1.39417558908462524414e-01);
INSERT INTO "metrics" VALUES(150,'eacd3d07e553','spot_loss',400,7.96582555770874);
INSERT INTO "metrics" VALUES(151,'eacd3d07e553','reward_loss',400,1.34772443771362304687e+00);
INSERT INTO "metrics" VALUES(152,'5730956e5585','return',0,1.0);
INSERT INTO "metrics" VALUES(153,'5730956e5585','return',1000,0.0);
INSERT INTO "metrics" VALUES(154,'5730956e5585','q_loss',1008,9.36207890510559082031e-01);
INSERT INTO "metrics" VALUES(155,'5730956e5585','frame_loss',1008,7.36964493989944458007e-02);
INSERT INTO "metrics" VALUES(156,'5730956e5585','spot_loss',1008,3.93673062324523925781e+00);
INSERT INTO "metrics" VALUES(157,'5730956e5585','reward_loss',1008,1.49515962600708);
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
INSERT INTO "runs" VALUES('eacd3d07e553','{"version": 1, "kind": "pixel-agent", "name": "On pixels", "seed": 0, "method": "causal-rainbow", "steps": 400, "max_steps": null, "discount": 0.99, "copies": 2, "gpu": false, "checkpoint_seconds": 120, "environment": {"kind": "curtain", "blank": 0.5}, "network": {"convolutions": "small", "hidden": 8, "precision": "auto"}, "rainbow": {"replay": 1000000, "batch": 2, "length": 4, "burn_in": 1, "n_steps": 5, "steps_an_update": 16, "updates_a_target": 5, "value_limit": 10.0, "learning_rate": 0.002, "final_epsilon": 0.02, "q_gradient": false}, "dvrl": {"particles": 2, "latent": 2, "rollout": 5, "length": 6, "learning_rate": 0.002}, "evaluation": {"episodes": 2, "every": 200, "curve_episodes": 1, "recorded": 1, "epsilon": 0.0}}','succeeded','{"version": 1, "kind": "agent", "input": "continuous-state", "mean_return": 0.0, "return_error": 0.0, "discounted_return": 0.0, "discount": 0.99, "episodes": 58, "steps": 400, "encoder_episodes": 0, "every": 200, "curve": [1.0, 0.0, 0.0], "states": null, "warnings": [], "device": "cpu", "pixels": {"success": 0.0, "cut_off": 0, "preprocessing": {"blank": 0.5, "frame": "16 x 16, grey", "max_steps": 7, "rewards": "clipped to [-1, 1] for learning, and raw in every return", "evaluation_epsilon": 0.0}, "precision": "float32", "replay_device": "cpu"}}',NULL,NULL,NULL,1,0,1.79831204359700489044e+09,1.79831201697700476639e+09,1.798312018125982523e+09,1.79831202359700489043e+09);
INSERT INTO "runs" VALUES('857544580338','{"version": 1, "kind": "pixel-agent", "name": "Untitled agent", "seed": 0, "method": "causal-rainbow", "steps": 400, "max_steps": null, "discount": 0.99, "copies": 2, "gpu": true, "checkpoint_seconds": 120, "environment": {"kind": "curtain", "blank": 0.5}, "network": {"convolutions": "small", "hidden": 8, "precision": "auto"}, "rainbow": {"replay": 1000000, "batch": 2, "length": 4, "burn_in": 1, "n_steps": 5, "steps_an_update": 16, "updates_a_target": 5, "value_limit": 10.0, "learning_rate": 0.002, "final_epsilon": 0.02, "q_gradient": false}, "dvrl": {"particles": 2, "latent": 2, "rollout": 5, "length": 6, "learning_rate": 0.002}, "evaluation": {"episodes": 2, "every": 200, "curve_episodes": 1, "recorded": 3, "epsilon": 0.0}}','queued',NULL,NULL,NULL,NULL,0,0,NULL,1.79831202370901393886e+09,NULL,NULL);
INSERT INTO "runs" VALUES('5730956e5585','{"version": 1, "kind": "pixel-agent", "name": "Untitled agent", "seed": 0, "method": "causal-rainbow", "steps": 20000, "max_steps": null, "discount": 0.99, "copies": 2, "gpu": false, "checkpoint_seconds": 1, "environment": {"kind": "curtain", "blank": 0.5}, "network": {"convolutions": "small", "hidden": 8, "precision": "auto"}, "rainbow": {"replay": 1000000, "batch": 2, "length": 4, "burn_in": 1, "n_steps": 5, "steps_an_update": 16, "updates_a_target": 5, "value_limit": 10.0, "learning_rate": 0.002, "final_epsilon": 0.02, "q_gradient": false}, "dvrl": {"particles": 2, "latent": 2, "rollout": 5, "length": 6, "learning_rate": 0.002}, "evaluation": {"episodes": 2, "every": 1000, "curve_episodes": 1, "recorded": 3, "epsilon": 0.0}}','cancelled',NULL,NULL,'Training the agent',0.0504,1,0,1.79831204873300600052e+09,1.79831202376799583432e+09,1.79831202396698904034e+09,1.79831202884400939939e+09);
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
INSERT INTO "workers" VALUES('02f634bf682e',0,1.79831205142701673507e+09);
CREATE INDEX runs_by_status ON runs (status, created_at);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX metrics_by_run ON metrics (run_id, id);
CREATE UNIQUE INDEX trials_by_experiment ON trials (experiment_id, arm, seed);
COMMIT;
