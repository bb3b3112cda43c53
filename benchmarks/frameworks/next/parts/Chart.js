import { useEffect, useState } from "react";
import styles from "./chart.module.css";
import wheat from "./wheat.png";

export default function Chart() {
  const [prices, set] = useState([]);
  useEffect(() => void fetch("/data/prices.json").then((answer) => answer.json()).then(set), []);
  return prices.map(({ photo }) => <p key={photo} className={styles.bar}><img src={wheat.src} /><img src={photo} /></p>);
}
