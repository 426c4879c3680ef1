import { useEffect } from "react";
import { Link, NavLink, Route, Routes, useLocation } from "react-router";
import { hasStatus } from "../api/errors";
import { useAccess } from "../api/service";
import { useGuestShares } from "../api/shares";
import { tellOtherTabs } from "../api/tabs";
import { ErrorBoundary } from "../components/ErrorBoundary";
import { Select, toOptions } from "../components/inputs";
import { DurationCheck } from "../forms/DurationCheck";
import logo from "../logo.svg";
import { ComparePage } from "../pages/ComparePage";
import { DatasetPage } from "../pages/DatasetPage";
import { DatasetsPage } from "../pages/DatasetsPage";
import { ExperimentPage } from "../pages/ExperimentPage";
import { ExperimentsPage } from "../pages/ExperimentsPage";
import { HomePage } from "../pages/HomePage";
import { NewRunPage } from "../pages/NewRunPage";
import { RereadPage, UploadPage } from "../pages/ReadingPages";
import { RunPage } from "../pages/RunPage";
import { SharedLinksPage } from "../pages/SharedLinksPage";
import { SignInPage } from "../pages/SignInPage";
import { WorkersPage } from "../pages/WorkersPage";
import { setTheme, useTheme, type Theme } from "../theme";
import { BASE_PATH } from "../urls";
import { ConnectionBanner } from "./ConnectionBanner";
import { ShareButton } from "./ShareButton";
import { SignOutButton } from "./SignOutButton";

const THEME_NAMES: Record<Theme, string> = { system: "System theme", light: "Light", dark: "Dark" };

/** The header and the current page. A guest, who came by a shared link, gets no navigation. */
export function App() {
  const { error, isSuccess: hasAccess } = useAccess();
  const isSignedIn = !hasStatus(error, 401);
  useEffect(() => void (hasAccess && tellOtherTabs("sign-in")), [hasAccess]);
  const guestShares = useGuestShares();
  const { pathname } = useLocation();
  return (
    <>
      <header className="app-header">
        <Link to="/" className="brand">
          <img src={logo} alt="" width={24} height={24} />
          Unifilar
        </Link>
        {isSignedIn && !guestShares && (
          <nav aria-label="Pages">
            <NavLink to="/" end>
              Runs
            </NavLink>
            <NavLink to="/new" className="needs-write">
              New run
            </NavLink>
            <NavLink to="/experiments">Experiments</NavLink>
            <NavLink to="/datasets">Your systems</NavLink>
            <NavLink to="/workers">Workers</NavLink>
            <a href={`${BASE_PATH}/docs`}>API</a>
          </nav>
        )}
        <span className="controls">
          {isSignedIn && <ShareButton />}
          {isSignedIn && <SignOutButton />}
        </span>
        <Select label="Theme" options={toOptions(THEME_NAMES)} value={useTheme()} onChange={setTheme} />
      </header>
      <main>
        <ConnectionBanner />
        <ErrorBoundary key={pathname}>
          <DurationCheck>{isSignedIn ? <PageRoutes /> : <SignInPage />}</DurationCheck>
        </ErrorBoundary>
      </main>
    </>
  );
}

function PageRoutes() {
  const guestShares = useGuestShares();
  return (
    <Routes>
      <Route path="/runs/:id" element={<RunPage />} />
      <Route path="/experiments/:id" element={<ExperimentPage />} />
      {guestShares ? (
        <Route path="*" element={<SharedLinksPage shares={guestShares} />} />
      ) : (
        <>
          <Route path="/" element={<HomePage />} />
          <Route path="/new" element={<NewRunPage />} />
          <Route path="/compare" element={<ComparePage />} />
          <Route path="/experiments" element={<ExperimentsPage />} />
          <Route path="/datasets" element={<DatasetsPage />} />
          <Route path="/datasets/:id" element={<DatasetPage />} />
          <Route path="/datasets/:id/reading" element={<RereadPage />} />
          <Route path="/uploads/:id" element={<UploadPage />} />
          <Route path="/workers" element={<WorkersPage />} />
        </>
      )}
    </Routes>
  );
}
