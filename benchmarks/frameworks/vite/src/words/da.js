export default "Højvande";
