import Prices from "../../parts/Prices";

export default function Menu() {
  return <Prices />;
}
