import { Link, NavLink, Route, Routes } from "react-router";
import { ApiError } from "./api/client";
import { usePresets } from "./api/queries";
import logo from "./logo.svg";
import { DatasetPage } from "./pages/DatasetPage";
import { Datasets } from "./pages/Datasets";
import { ExperimentPage } from "./pages/ExperimentPage";
import { Experiments } from "./pages/Experiments";
import { Home } from "./pages/Home";
import { NewRun } from "./pages/NewRun";
import { RunPage } from "./pages/RunPage";
import { SignIn } from "./pages/SignIn";

export function App() {
  const { error, isPending } = usePresets();
  const signedOut = error instanceof ApiError && error.status === 401;
  return (
    <>
      <header className="top">
        <Link to="/" className="brand">
          <img src={logo} alt="" width={24} height={24} />
          Unifilar
        </Link>
        {!signedOut && (
          <nav>
            <NavLink to="/" end>
              Runs
            </NavLink>
            <NavLink to="/new">New run</NavLink>
            <NavLink to="/experiments">Experiments</NavLink>
            <NavLink to="/datasets">Your systems</NavLink>
          </nav>
        )}
      </header>
      <main>
        {signedOut && <SignIn />}
        {!signedOut && !isPending && (
          <Routes>
            <Route path="/" element={<Home />} />
            <Route path="/new" element={<NewRun />} />
            <Route path="/runs/:id" element={<RunPage />} />
            <Route path="/experiments" element={<Experiments />} />
            <Route path="/experiments/:id" element={<ExperimentPage />} />
            <Route path="/datasets" element={<Datasets />} />
            <Route path="/datasets/:id" element={<DatasetPage />} />
          </Routes>
        )}
      </main>
    </>
  );
}
