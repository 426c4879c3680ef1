import { useSearchParams } from "react-router";
import { Card } from "../components/Card";

export function SignIn() {
  const [query] = useSearchParams();
  return (
    <div className="narrow">
      <Card title="Sign in" note="Open the link that the service printed, or paste its token here.">
        {query.has("denied") && (
          <p className="banner bad" role="alert">
            That is not this service's token.
          </p>
        )}
        <form className="row">
          <input name="token" type="password" aria-label="Token" required />
          <button className="primary">Sign in</button>
        </form>
      </Card>
    </div>
  );
}
